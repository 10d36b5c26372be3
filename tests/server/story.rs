//! The main job, from start to finish.

use crate::support::fake_github::FakeGitHub;
use crate::support::*;

#[test]
fn work_is_handed_out_undone_shipped_and_found_again_after_a_kill() {
    let sandbox = Sandbox::new();
    let (api, web) = (sandbox.repo("api"), sandbox.repo("web"));
    let github = FakeGitHub::start(&sandbox);
    let mut upstream = Upstream::new(&sandbox);
    let mut server = upstream.serve(&api, Client::default(), &["--session", "story"]);
    let call =
        |server: &mut Server, tool, arguments| server.result(tool, arguments)["structuredContent"].clone();

    let [backend, frontend] = [(&api, "backend"), (&web, "frontend")].map(|(repo, agent)| {
        let arguments = json!({"repo": repo.path, "branch": "login", "workspace": "login", "agent": agent});
        sandbox.at(&call(&mut server, "git_worktree_create", arguments)["cwd"])
    });
    assert_eq!(backend.path.parent(), frontend.path.parent());

    call(&mut server, "git_checkpoint_capture", json!({"cwd": backend.path}));
    backend.sh("echo broken > a; echo stray > b");
    let diff = call(&mut server, "git_checkpoint_diff", json!({"cwd": backend.path, "from": 0}));
    assert_eq!(diff["summary"], "2 files, +2 −1");
    let reverted = call(&mut server, "git_checkpoint_revert", json!({"cwd": backend.path, "to": 0}));
    assert_eq!((backend.read("a"), backend.has("b")), ("1\n".into(), false));

    github.add_pr("acme/api", 12);
    let created = r#"{"id":"1","url":"https://github.com/acme/api/pull/12"}"#;
    upstream.call(&mut server, "create_pull_request", json!({"owner": "acme", "repo": "api"}), created);
    assert_eq!(call(&mut server, "git_pr_status", json!({}))["prs"][0]["status"]["state"], "open");
    server.kill();

    let mut server = api.serve_with(&["--session", "story"]);
    let ledger = server.call("git_ledger", json!({}));
    assert_eq!(each(&ledger["worktrees"], "agents"), [json!(["frontend"]), json!(["backend"])]);
    let pr = &ledger["prs"][0];
    assert_eq!((&pr["key"], &pr["origin"]), (&json!("github.com/acme/api#12"), &json!("created")));
    assert_eq!(pr["status"]["checks"], json!({"passed": 1, "failed": 0, "pending": 0}));
    server.call("git_checkpoint_revert", json!({"cwd": backend.path, "to": reverted["undo"]}));
    assert_eq!((backend.read("a"), backend.read("b")), ("broken\n".into(), "stray\n".into()));
}
