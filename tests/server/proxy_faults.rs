//! An upstream that cannot start, dies, hangs or prints noise.

use crate::support::*;

fn failure_of(server: &mut Server, id: u64) -> String {
    let result = server.response(id)["result"].clone();
    assert_eq!(result["isError"], true);
    result["content"][0]["text"].as_str().unwrap().to_owned()
}

#[test]
fn our_tools_work_when_the_upstream_cannot_start() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo("r");
    for program in ["no-such-program", "false"] {
        let mut server = repo.serve_with(&["--", program, "--token=SECRET"]);
        assert_eq!(server.call("git_ledger", json!({}))["prs"], json!([]));
        let said = server.refused("create_pull_request", json!({}), "upstream_failed");
        assert!(!said.contains("SECRET") && !server.stderr().contains("SECRET"));
    }
}

#[test]
fn an_upstream_that_dies_of_discovery_is_not_taken_to_be_stateless() {
    let sandbox = Sandbox::new();
    let command = sandbox.worktally(sandbox.root(), &["serve", "--", "sh", "-c", "read -r line"]);
    let mut server = Server::spawn(command, Client::stateless("c"));
    assert_eq!(server.request("server/discover", json!({}))["error"]["code"], -32601);
    assert_eq!(server.call("git_ledger", json!({}))["prs"], json!([]));
}

#[test]
fn a_slow_tool_list_is_announced_and_kept_for_the_next_request() {
    let sandbox = Sandbox::new();
    sandbox.set("WORKTALLY_UPSTREAM_TIMEOUT", "6");
    let mut upstream = Upstream::new(&sandbox);
    let mut server = upstream.serve(&sandbox.repo("r"), Client::default(), &["--toolsets", "none"]);
    let theirs = json!({"tools": [{"name": "slow"}]});
    let id = server.send("tools/list", json!({}));
    let asked = upstream.receive();
    assert_eq!(server.response(id)["result"]["tools"], json!([]));
    upstream.answer(&asked, theirs.clone());
    server.notification("notifications/tools/list_changed");
    assert_eq!(server.request("tools/list", json!({}))["result"], theirs);
}

#[test]
fn a_created_pr_is_recorded_from_prose_several_blocks_or_broken_text() {
    let sandbox = Sandbox::new();
    let (repo, mut upstream) = (sandbox.repo("r"), Upstream::new(&sandbox));
    let mut server = upstream.serve(&repo, Client::default(), &["--session", "s"]);
    for blocks in [
        r#"{"text": "Created https://github.com/a/b/pull/1, like https://github.com/c/d/pull/9"}"#,
        r#"{"text": "{\"url\": \"https://github.com/a/b/pull/2\"}"}, {"text": "See https://github.com/a/b/pull/8"}"#,
        r#"{"text": "https://github.com/a/b/pull/3 \ud83d"}"#,
    ] {
        let call = json!({"name": "create_pull_request", "arguments": {"owner": "a", "repo": "b"}});
        let id = server.send("tools/call", call);
        upstream.receive();
        upstream.send_line(format!(r#"{{"id": {id}, "result": {{"content": [{blocks}]}}}}"#));
        assert!(server.response(id)["result"]["content"].is_array());
    }
    let prs = &repo.call("s", "git_ledger", json!({})).json()["prs"];
    assert_eq!(each(prs, "key"), [3, 2, 1].map(|number| format!("github.com/a/b#{number}")));
    assert_eq!(each(prs, "origin"), ["created"; 3]);
}

#[test]
fn a_dead_upstream_fails_its_calls_and_the_next_call_starts_it_again() {
    let sandbox = Sandbox::new();
    let (repo, mut upstream) = (sandbox.repo("r"), Upstream::new(&sandbox));
    let mut server = upstream.serve(&repo, Client::default(), &[]);
    let id = server.send("tools/call", json!({"name": "first"}));
    upstream.receive();
    repo.sh(&format!("kill -9 {}", upstream.pids()[0]));
    assert_contains(failure_of(&mut server, id), "error[upstream_failed]: the upstream server ended");

    let id = server.send("tools/call", json!({"name": "second"}));
    upstream.greet(json!({}));
    let asked = upstream.receive();
    assert_eq!(asked["params"]["name"], "second", "no call is sent twice");
    upstream.answer(&asked, json!({"content": []}));
    assert_eq!(server.response(id)["result"], json!({"content": []}));
}

#[test]
fn a_slow_call_lasts_while_pings_are_answered_and_a_silent_upstream_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.set("WORKTALLY_UPSTREAM_TIMEOUT", "3");
    let mut upstream = Upstream::new(&sandbox);
    let mut server = upstream.serve(&sandbox.repo("r"), Client::default(), &[]);
    let id = server.send("tools/call", json!({"name": "slow"}));
    upstream.receive();
    let ping = upstream.receive();
    upstream.answer(&ping, json!({}));
    assert_eq!(upstream.receive()["method"], "ping");
    assert_contains(failure_of(&mut server, id), "was silent for 3 s");
    eventually("its end", || !is_running(&upstream.pids()[0]));
}

#[test]
fn an_upstream_that_hangs_from_the_start_does_not_hold_up_our_tools() {
    let sandbox = Sandbox::new();
    sandbox.set("WORKTALLY_UPSTREAM_TIMEOUT", "1");
    let mut server = sandbox.repo("r").serve_with(&["--", "sleep", "600"]);
    assert!(each(&server.tools().into(), "name").contains(&json!("git_ledger")));
}

#[test]
fn noise_is_skipped_and_an_unreadable_answer_becomes_an_error() {
    let sandbox = Sandbox::new();
    let mut upstream = Upstream::new(&sandbox);
    let mut server = upstream.serve(&sandbox.repo("r"), Client::default(), &[]);
    for noise in ["Listening on stdio", "", "42", r#"{"level":"info"}"#] {
        upstream.send_line(noise);
    }
    assert_eq!(upstream.call(&mut server, "t", json!({}), "fine")["content"][0]["text"], "fine");

    let id = server.send("tools/call", json!({"name": "t"}));
    upstream.receive();
    upstream.send_line(format!(
        r#"{{"result":{{"deep":{}{}}},"id":{id}}}"#,
        "[".repeat(200),
        "]".repeat(200)
    ));
    assert_contains(server.response(id)["error"]["message"].as_str().unwrap(), "error[too_large]");
}

#[test]
fn no_child_is_left_when_stdin_closes_or_a_signal_comes() {
    for signal in [None, Some("TERM"), Some("INT"), Some("HUP")] {
        let sandbox = Sandbox::new();
        let repo = sandbox.repo("r");
        sandbox.program("stubborn", "trap '' TERM; sleep 600 & echo $! > child; wait");
        let mut server =
            Server::spawn(sandbox.worktally(&repo.path, &["serve", "--", "stubborn"]), Client::default());
        let id = server.send("tools/call", json!({"name": "t"}));
        eventually("the upstream's child", || repo.has("child") && repo.read("child").ends_with('\n'));
        server.notify("notifications/cancelled", json!({"requestId": id}));
        let code = match signal {
            None => server.close(),
            Some(signal) => {
                repo.sh(&format!("kill -{signal} {}", server.pid()));
                server.wait()
            }
        };
        assert_eq!(code, Some(0), "{signal:?}");
        eventually("the child's end", || !is_running(repo.read("child").trim()));
    }
}
