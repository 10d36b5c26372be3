//! Pruning, asked for and automatic.

use super::*;
use crate::support::{assert_contains, each, eventually};

fn merged(repo: &Repo, branch: &str) -> Repo {
    let worktree = create(repo, branch);
    worktree.sh(&format!("touch {branch}; git add .; git commit -qm {branch}"));
    repo.sh(&format!("git merge -q --no-ff -m m {branch}"));
    worktree
}

fn prune(repo: &Repo, arguments: Value) -> Vec<Value> {
    each(&call(repo, "git_worktree_prune", arguments).json()["removed"], "path")
}

#[test]
fn only_a_merged_unchanged_worktree_goes_and_only_once() {
    let repo = repo();
    let (done, continued, hidden, pinned) =
        ["done", "continued", "hidden", "pinned"].map(|name| merged(&repo, name)).into();
    let fresh = create(&repo, "fresh");
    continued.write("next", "n");
    hidden.sh("git update-index --assume-unchanged a; echo 2 > a");
    pinned.sh("git worktree lock .");
    assert_eq!((prune(&repo, json!({})), done.has("a")), (vec![json!(done.path)], true));
    let result = repo.serve().call("git_worktree_prune", json!({"dry_run": false}));
    assert_eq!(
        (each(&result["removed"], "path"), each(&result["kept"], "path").len()),
        (vec![json!(done.path)], 4)
    );
    assert!(!done.has("") && [continued, hidden, pinned, fresh].iter().all(|kept| kept.has("a")));
    revive(&repo, &done).ok();
    assert_eq!(prune(&repo, json!({})), [] as [Value; 0]);
}

#[test]
fn idle_counts_from_the_newest_record_commit_or_file() {
    let repo = repo();
    let worktree = create(&repo, "f");
    let age_files = "find . -exec touch -t 202001010000 {} +";
    worktree.sh(&format!("GIT_COMMITTER_DATE=2020-01-01T00:00:00Z git commit -q --allow-empty -m old; echo w > work; {age_files}"));
    let is_idle = || !prune(&repo, json!({})).is_empty();
    assert!(!is_idle());
    repo.sh(r#"for f in "$HOME"/.worktally/sessions/*; do sed 's/"at":"..../"at":"2020/' $f > ../aged; mv ../aged $f; done"#);
    assert!(is_idle());
    worktree.sh("touch work");
    assert!(!is_idle());
    worktree.sh(age_files);
    assert_eq!(prune(&repo, json!({"dry_run": false})).len(), 1);
    revive(&repo, &worktree).ok();
    assert_eq!((worktree.read("work").as_str(), is_idle()), ("w\n", false));
}

#[test]
fn what_is_in_use_missing_or_mid_operation_stays() {
    let repo = repo();
    let (used, own, gone, bisected) =
        ["used", "own", "gone", "bisected"].map(|name| create(&repo, name)).into();
    let mut other = used.serve_with(&["--session", "s2"]);
    other.call("git_status", json!({}));
    std::fs::remove_dir_all(&gone.path).unwrap();
    bisected.sh("git bisect start");
    let result = call(&own, "git_worktree_prune", json!({"dry_run": false, "idle_days": 0})).json();
    assert_eq!(result["removed"], json!([]));
    for reason in ["s2", "the caller", "missing", "bisect"] {
        assert_contains(result["kept"].to_string(), reason);
    }
}

#[test]
fn a_session_start_reconciles_without_scanning_files() {
    let repo = repo();
    let worktree = merged(&repo, "f");
    repo.sh("echo 'a filter=spy' > .git/info/attributes; git config filter.spy.clean 'touch ~/scanned; cat'");
    worktree.sh("touch -t 200001010000 a");
    let was_scanned = || repo.try_sh("test -e ~/scanned").code == Some(0);
    let mut server = repo.serve_with(&["--session", "s2"]);
    server.call("git_checkpoint_list", json!({}));
    eventually("the reconciliation", || repo.sandbox.ledger_text().contains(r#""state":"merged""#));
    assert!(!was_scanned());
    listed(&repo, &worktree);
    assert!(was_scanned());
}

#[test]
fn a_session_start_prunes_only_when_the_user_opted_in() {
    let repo = repo();
    let worktree = merged(&repo, "f");
    repo.write(".worktally.toml", "worktree.auto_prune = true");
    let mut server = repo.serve_with(&["--session", "s2"]);
    server.call("git_status", json!({}));
    eventually("the reconciliation", || repo.sandbox.ledger_text().contains(r#""state":"merged""#));
    server.close();
    assert!(worktree.has("a"));
    repo.sandbox.configure("worktree.auto_prune = true");
    let mut server = repo.serve_with(&["--session", "s3"]);
    server.call("git_status", json!({}));
    eventually("the prune", || listed(&repo, &worktree)["state"] == "removed");
}
