//! Both lifecycles, and input that is wrong in every way.

use crate::support::*;

#[test]
fn every_protocol_version_can_call_a_tool() {
    let sandbox = Sandbox::new();
    let repo = sandbox.repo("r");
    for protocol in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let mut server = sandbox.serve_as(Client { protocol, ..Client::default() }, &repo.path, &[]);
        assert_contains(server.greeting.to_string(), protocol);
        assert_contains(server.greeting["instructions"].as_str().unwrap(), "git_worktree_create");
        assert_eq!(server.call("git_ledger", json!({}))["version"], 1);
    }
}

#[test]
fn a_bad_line_is_answered_and_the_server_carries_on() {
    let mut server = Sandbox::new().repo("r").serve();
    let call = |arguments: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"name":"git_ledger","arguments":{arguments}}},"id":"x"}}"#
        )
    };
    for (line, id, said) in [
        ("{broken".to_owned(), json!(null), "error[invalid_argument]: cannot read"),
        ("[1, 2]".to_owned(), json!(null), "not a JSON-RPC message"),
        (r#"{"id":"x","method":7}"#.to_owned(), json!("x"), "not a JSON-RPC message"),
        (call("7"), json!("x"), "error[invalid_argument]"),
        (call(r#"{"scope":"\ud800"}"#), json!("x"), "cannot read"),
        (call(&("[".repeat(100_000) + &"]".repeat(100_000))), json!("x"), "error[too_large]"),
        (call(&format!(r#"{{"scope":"{}"}}"#, "x".repeat(17 << 20))), json!("x"), "over the limit of 16 MiB"),
    ] {
        server.send_line(line);
        let answer = server.next(|_| true);
        assert_eq!(answer["id"], id, "{answer}");
        assert_contains(answer["error"]["message"].as_str().unwrap(), said);
    }
    server.send_line(format!("\r\n\u{feff}{}\r", call("{}")));
    assert_eq!(server.next(|_| true)["result"]["structuredContent"]["session"], "s1");
}

#[test]
fn a_bad_opening_does_not_end_the_server() {
    let sandbox = Sandbox::new();
    let mut server = Server::spawn(sandbox.worktally(sandbox.root(), &["serve"]), Client::stateless("c"));
    server.send_line(r#"{"jsonrpc":"2.0","id":9,"result":{}}"#);
    assert_eq!(server.call("git_ledger", json!({}))["version"], 1);
}

#[test]
fn arguments_are_checked_and_the_nearest_name_is_offered() {
    let mut server = Sandbox::new().repo("r").serve();
    let revert = json!({"to": "turn/0", "dryrun": true});
    assert_contains(
        server.refused("git_checkpoint_revert", revert, "invalid_argument"),
        "did you mean `dry_run`?",
    );
    assert_contains(
        server.refused("git_ledger", json!({"refresh": []}), "invalid_argument"),
        "argument `refresh`",
    );
    assert_contains(server.refused("git_worktree_remove", json!({}), "invalid_argument"), "`path`");
    assert_contains(server.refused("git_ledgr", json!({}), "not_found"), "did you mean git_ledger?");
    server.refused("git_worktree_create", json!({"branch": "x".repeat(257)}), "too_large");
    let lenient = json!({"limit": "5", "scope": "All", "session": null, "wait_for_previous": true});
    assert_eq!(server.call("git_ledger", lenient)["version"], 1);
    assert_eq!(server.call("git_ledger", Value::Null)["version"], 1);
}

#[test]
fn requests_that_were_piped_in_are_answered_before_the_exit() {
    let repo = Sandbox::new().repo("r");
    let mut server = repo.serve();
    let id = server.send("tools/call", json!({"name": "git_ledger"}));
    assert_eq!(server.close(), Some(0));
    assert_eq!(server.response(id)["result"]["structuredContent"]["version"], 1);
}

#[test]
fn a_missing_git_or_repository_is_named() {
    let sandbox = Sandbox::new();
    let create = json!({"branch": "f"});
    sandbox.folder("plain").serve().refused("git_worktree_create", create.clone(), "not_a_repository");
    let repo = sandbox.repo("r");
    sandbox.set("PATH", sandbox.path("bin"));
    let mut server = repo.serve();
    assert_contains(server.refused("git_worktree_create", create, "git_failed"), "git is not installed");
    assert_eq!(server.call("git_ledger", json!({}))["worktrees"], json!([]));
}

#[test]
fn call_runs_a_tool_from_a_shell() {
    let repo = Sandbox::new().repo("r");
    assert_eq!(repo.call("s", "git_ledger", json!({})).json()["session"], "s");
    repo.cli(&["call", "git_ledger", "{nope"]).refused("invalid_argument");
    assert_eq!(repo.cli(&["call"]).code, Some(2));
}
