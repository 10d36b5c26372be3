//! Many servers and hooks on one repository and one ledger, while a person commits.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

const AGENTS: usize = 32;

fn agent(repo: &Repo, number: usize) {
    let mut server = repo.serve();
    let created = server.call("git_worktree_create", json!({"branch": format!("agent-{number}")}));
    server.call("git_checkpoint_capture", json!({"cwd": repo.path}));
    let event = json!({
        "session_id": "s1", "cwd": repo.path, "hook_event_name": "PostToolUse", "tool_name": "Bash",
        "tool_use_id": format!("call-{number}"), "tool_input": {"command": "gh pr create --fill"},
        "tool_response": {"stdout": format!("https://github.com/a/b/pull/{number}")},
    });
    Run::with_input(
        &mut repo.sandbox.worktally(&repo.path, &["hook", "claude"]),
        event.to_string().as_bytes(),
    )
    .ok();
    server.call("git_status", json!({"cwd": repo.path}));
    if number.is_multiple_of(2) {
        server.call("git_worktree_remove", json!({"path": created["cwd"]}));
    }
}

#[test]
fn nothing_is_lost_and_the_persons_git_never_meets_a_lock_of_ours() {
    let repo = Sandbox::new().repo("r");
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                repo.sh("echo more >> a; git add a; git commit -qm more; git config user.note again; git status -s");
            }
        });
        let repo = &repo;
        let agents: Vec<_> = (1..=AGENTS).map(|number| scope.spawn(move || agent(repo, number))).collect();
        let failures = agents.into_iter().filter_map(|agent| agent.join().err()).count();
        done.store(true, Ordering::Relaxed);
        assert_eq!(failures, 0);
    });
    let ledger = repo.call("s1", "git_ledger", json!({})).json();
    let states = each(&ledger["worktrees"], "state");
    assert_eq!(
        (states.len(), states.iter().filter(|state| *state == "removed").count()),
        (AGENTS, AGENTS / 2)
    );
    assert_eq!((&ledger["counts"]["prs"], &ledger["warnings"]), (&json!(AGENTS), &json!([])));
    let listed = repo.call("s1", "git_checkpoint_list", json!({"limit": 1000})).json();
    let ids = each(&listed["checkpoints"], "id");
    assert_eq!(ids.iter().filter(|id| id.as_str().unwrap().starts_with("turn/")).count(), AGENTS);
    repo.sh("git fsck --no-dangling");
}

#[test]
fn records_under_three_ids_are_all_found_by_their_repository() {
    let repo = Sandbox::new().repo("r");
    repo.call("first", "git_worktree_create", json!({"branch": "f"})).ok();
    repo.serve_with_silent_upstream("second").result("fetch", mention(1));
    let ledger = repo.serve_with(&["--session", "third"]).call("git_ledger", json!({"scope": "repo"}));
    assert_eq!(
        (&ledger["session"], &ledger["counts"]["prs"], &ledger["counts"]["worktrees"]),
        (&json!("third"), &json!(1), &json!(1))
    );
}
