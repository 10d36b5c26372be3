//! What passes through the proxy, and what the observer takes from it.

use crate::support::*;

fn proxied(client: Client, args: &[&str]) -> (Server, Upstream) {
    let sandbox = Sandbox::new();
    let mut upstream = Upstream::new(&sandbox);
    (upstream.serve(&sandbox.repo("r"), client, args), upstream)
}

/// Our tools' results are checked against the tool list, which `upstream` would have to answer too.
fn prs(server: &mut Server) -> Value {
    server.result("git_ledger", json!({}))["structuredContent"]["prs"].clone()
}

#[test]
fn the_greeting_joins_both_servers() {
    let sandbox = Sandbox::new();
    let theirs = json!({"protocolVersion": "2025-03-26", "instructions": "THEIRS", "capabilities": {"completions": {}, "x-new": {"a": 1}}});
    let server =
        Upstream::new(&sandbox).serve_with_greeting(&sandbox.repo("r"), Client::default(), &[], theirs);
    assert_eq!(server.greeting["protocolVersion"], "2025-03-26");
    assert_eq!(server.greeting["serverInfo"]["name"], "worktally");
    assert_eq!(server.greeting["capabilities"]["x-new"], json!({"a": 1}));
    let instructions = server.greeting["instructions"].as_str().unwrap();
    assert!(instructions.contains("git_ledger") && instructions.ends_with("\n\nTHEIRS"));
}

#[test]
fn only_versions_that_the_upstream_speaks_are_offered() {
    let (server, _upstream) = proxied(Client::stateless("c"), &[]);
    assert_eq!(server.greeting["supportedVersions"], json!(["2026-07-28"]));

    let sandbox = Sandbox::new();
    let mut old = Upstream::new(&sandbox);
    let mut server = Server::spawn(
        sandbox.worktally(sandbox.root(), &["serve", "--", "upstream"]),
        Client::stateless("c"),
    );
    let id = server.send("server/discover", json!({}));
    old.attach();
    let asked = old.receive();
    old.send_line(json!({"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32022, "message": "no"}}));
    assert_eq!(server.response(id)["error"]["code"], -32601);
}

#[test]
fn lists_are_joined_page_by_page_and_ours_wins_a_clash() {
    let (mut server, mut upstream) = proxied(Client::default(), &["--toolsets", "ledger"]);
    let odd =
        json!({"name": "odd", "inputSchema": {"type": "object"}, "execution": {"taskSupport": "optional"}});
    let page =
        json!({"tools": [{"name": "git_ledger", "description": "theirs"}, odd], "nextCursor": "2", "x": 1});
    let (_, first) = upstream.exchange(&mut server, "tools/list", json!({}), page);
    assert_eq!(each(&first["tools"], "name"), ["git_ledger", "odd"]);
    assert_ne!(first["tools"][0]["description"], "theirs");
    assert_eq!((&first["tools"][1], &first["nextCursor"], &first["x"]), (&odd, &json!("2"), &json!(1)));
    eventually("a warning", || server.stderr().contains("\"git_ledger\" is hidden"));

    let (asked, second) = upstream.exchange(
        &mut server,
        "tools/list",
        json!({"cursor": "2"}),
        json!({"tools": [{"name": "z"}]}),
    );
    assert_eq!((&asked["params"]["cursor"], second), (&json!("2"), json!({"tools": [{"name": "z"}]})));
    let (_, prompts) =
        upstream.exchange(&mut server, "prompts/list", json!({}), json!({"prompts": [{"name": "p"}]}));
    assert_eq!(each(&prompts["prompts"], "name"), ["prs", "refresh", "p"]);
}

#[test]
fn calls_pass_unchanged_but_for_session_ids_and_added_arguments() {
    let (mut server, mut upstream) = proxied(Client::stateless("codex-mcp-client"), &[]);
    server.meta = json!({"sessionId": "s", "threadId": "t", "x-codex-turn-metadata": {}, "progressToken": 7, "trace": "x"});
    let result = json!({"content": [{"type": "hologram", "data": 0.1234567890123457}], "novel": [null], "isError": false});
    let params = json!({"name": "odd", "arguments": {"n": 1, "wait_for_previous": true}, "novel": true});
    let (asked, answer) = upstream.exchange(&mut server, "tools/call", params, result.clone());
    assert_eq!(answer, result);
    assert_eq!((&asked["params"]["arguments"], &asked["params"]["novel"]), (&json!({"n": 1}), &json!(true)));
    let keys = asked["params"]["_meta"].as_object().unwrap().keys();
    assert_eq!(Vec::from_iter(keys.filter(|key| !key.starts_with("io."))), ["progressToken", "trace"]);

    let id = server.send("resources/read", json!({"uri": "repo://x"}));
    let error = json!({"jsonrpc": "2.0", "id": upstream.receive()["id"], "error": {"code": -5, "message": "no", "data": [1]}});
    upstream.send_line(&error);
    assert_eq!(server.response(id), error);
}

#[test]
fn calls_run_concurrently_with_progress_requests_and_cancellation() {
    let (mut server, mut upstream) = proxied(Client::default(), &[]);
    let slow = server.send("tools/call", json!({"name": "slow", "_meta": {"progressToken": "p"}}));
    upstream.receive();
    assert_eq!(upstream.call(&mut server, "quick", json!({}), "done")["content"][0]["text"], "done");
    for message in [
        json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": {"progressToken": "p", "progress": 1}}),
        json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"}),
        json!({"jsonrpc": "2.0", "id": 0, "method": "elicitation/create", "params": {"message": "?"}}),
    ] {
        upstream.send_line(&message);
        assert_eq!(server.notification(message["method"].as_str().unwrap()), message);
    }
    let reply = json!({"jsonrpc": "2.0", "id": 0, "result": {"action": "decline"}});
    server.send_line(reply.to_string());
    assert_eq!(upstream.receive(), reply);
    server.notify("notifications/cancelled", json!({"requestId": slow}));
    assert_eq!(upstream.receive()["params"], json!({"requestId": slow}));
}

#[test]
fn pull_requests_are_recorded_before_the_reply() {
    let (mut server, mut upstream) = proxied(Client::default(), &[]);
    let created = r#"{"id":"99","url":"https://github.com/acme/widgets/pull/42"}"#;
    upstream.call(&mut server, "create_pull_request", json!({"owner": "acme", "repo": "widgets"}), created);
    upstream.call(&mut server, "search_code", json!({}), "see https://github.com/acme/widgets/pull/7");
    let prs = prs(&mut server);
    assert_eq!(each(&prs, "key"), ["github.com/acme/widgets#7", "github.com/acme/widgets#42"]);
    assert_eq!(each(&prs, "origin"), ["referenced", "created"]);
}

#[test]
fn a_pull_request_opened_by_a_cancelled_call_is_not_lost() {
    let (mut server, mut upstream) = proxied(Client::default(), &[]);
    let id = server.send("tools/call", json!({"name": "create_pull_request", "arguments": {}}));
    let asked = upstream.receive();
    server.notify("notifications/cancelled", json!({"requestId": id}));
    upstream.receive();
    upstream.answer(
        &asked,
        json!({"content": [{"type": "text", "text": r#"{"url":"https://github.com/a/b/pull/1"}"#}]}),
    );
    eventually("the record", || each(&prs(&mut server), "origin") == ["created"]);
}

#[test]
fn the_upstream_is_on_the_host_in_github_host() {
    let sandbox = Sandbox::new();
    sandbox.set("GITHUB_HOST", "https://Git.Corp.example/");
    let mut upstream = Upstream::new(&sandbox);
    let mut server = upstream.serve(&sandbox.repo("r"), Client::default(), &[]);
    upstream.call(
        &mut server,
        "request_copilot_review",
        json!({"owner": "a", "repo": "b", "pullNumber": 3}),
        "",
    );
    assert_eq!(each(&prs(&mut server), "key"), ["git.corp.example/a/b#3"]);
}

#[test]
fn a_ledger_that_cannot_be_written_does_not_fail_the_call() {
    let sandbox = Sandbox::new();
    sandbox.write(sandbox.home().join("sessions"), "a file where the folder should be");
    let mut upstream = Upstream::new(&sandbox);
    let mut server = upstream.serve(&sandbox.repo("r"), Client::default(), &[]);
    let url = "https://github.com/a/b/pull/1";
    assert_eq!(
        upstream.call(&mut server, "any", json!({}), url),
        json!({"content": [{"type": "text", "text": url}]})
    );
    eventually("a warning", || server.stderr().contains("not recorded"));
}

#[test]
fn read_only_hides_and_refuses_upstream_tools_that_may_write() {
    let (mut server, mut upstream) = proxied(Client::default(), &["--read-only", "--toolsets", "none"]);
    let tools = json!({"tools": [{"name": "get", "annotations": {"readOnlyHint": true}}, {"name": "merge"}]});
    assert_eq!(
        each(&upstream.exchange(&mut server, "tools/list", json!({}), tools.clone()).1["tools"], "name"),
        ["get"]
    );

    let (asked, refusal) =
        upstream.exchange(&mut server, "tools/call", json!({"name": "merge"}), tools.clone());
    assert_eq!(asked["method"], "tools/list");
    assert_contains(refusal["content"][0]["text"].as_str().unwrap(), "error[not_allowed]");

    server.send("tools/call", json!({"name": "get"}));
    let asked = upstream.receive();
    upstream.answer(&asked, tools);
    let asked = upstream.receive();
    assert_eq!(asked["params"]["name"], "get");
    upstream.answer(&asked, json!({"content": []}));
}

#[test]
fn a_subscription_to_both_servers_is_acknowledged_once() {
    let (mut server, mut upstream) = proxied(Client::stateless("c"), &[]);
    let filter =
        json!({"toolsListChanged": true, "resourceSubscriptions": ["worktally://ledger", "repo://x"]});
    let id = server.send("subscriptions/listen", json!({"notifications": filter}));
    upstream.receive();
    let meta = json!({"io.modelcontextprotocol/subscriptionId": id});
    for method in ["notifications/subscriptions/acknowledged", "notifications/tools/list_changed"] {
        upstream.send_line(json!({"jsonrpc": "2.0", "method": method, "params": {"_meta": meta}}));
    }
    assert_eq!(
        server.notification("notifications/subscriptions/acknowledged")["params"]["notifications"],
        filter
    );
    server.notification("notifications/tools/list_changed");
    assert_eq!(server.unread(), [] as [Value; 0]);
}
