//! Bad input is refused with its cause, and changes nothing.

use super::*;
use crate::support::assert_contains;

#[test]
fn bad_arguments_make_nothing() {
    let repo = repo();
    repo.sandbox.folder("plain");
    repo.sandbox.folder("empty").sh("git init -q");
    let mut server = repo.serve();
    for (arguments, code) in [
        (json!({"repo": "../plain"}), "not_a_repository"),
        (json!({"repo": "--output=../out"}), "not_a_repository"),
        (json!({"repo": "../empty"}), "no_commits"),
        (json!({"branch": "f", "base": "nowhere"}), "not_found"),
        (json!({"branch": "f", "base": "origin/nowhere"}), "not_found"),
        (json!({"branch": "f", "base": "--output=../out"}), "invalid_argument"),
        (json!({"branch": "../.."}), "invalid_argument"),
        (json!({"branch": "main/below"}), "invalid_argument"),
        (json!({"branch": "x".repeat(257)}), "too_large"),
        (json!({"todo": "x".repeat(5000)}), "too_large"),
        (json!({"workspace": "../../x"}), "invalid_argument"),
        (json!({"workspace": "--output=out"}), "invalid_argument"),
    ] {
        server.refused("git_worktree_create", arguments, code);
    }
    server.refused("git_worktree_remove", json!({"path": "--output=../out"}), "not_managed");
    server.refused("git_worktree_revive", json!({"path": "--output=../out"}), "not_found");
    server.refused("git_status", json!({"cwd": "--output=../out"}), "not_a_repository");
    assert_nothing_made(&repo);
    assert!(!repo.has("../out"));
}

#[test]
fn a_branch_that_looks_like_an_option_is_made_safe() {
    let repo = repo();
    let worktree = create(&repo, "--output=../out");
    assert_eq!(worktree.sh("git branch --show-current"), "output/out");
    assert_eq!(call(&worktree, "git_branch_rename", json!({"to": "-D main"})).json()["branch"], "d-main");
    assert!(!repo.has("../out") && !worktree.has("../out"));
}

#[test]
fn allowed_roots_hold_after_links_are_resolved() {
    let repo = repo();
    let other = repo.sandbox.repo("other");
    let outside = create(&other, "o");
    repo.sh("ln -s ../other l");
    repo.sandbox.configure(&format!("allowed_roots = [{:?}]", repo.path));
    for folder in [json!("../other"), json!("l"), json!(outside.path)] {
        call(&repo, "git_worktree_create", json!({"repo": folder})).refused("not_allowed");
        call(&repo, "git_status", json!({"cwd": folder})).refused("not_allowed");
        call(&repo, "git_worktree_remove", json!({"path": folder, "force": true})).refused("not_allowed");
    }
    let pruned = call(&repo, "git_worktree_prune", json!({"dry_run": false, "idle_days": 0})).json();
    assert_contains(pruned["kept"].to_string(), "outside allowed_roots");
    remove(&repo, &repo, true).refused("not_managed");
    remove(&repo, &create(&repo, "f"), false).ok();
    assert!(outside.has("a") && repo.has("a"));
}

#[test]
fn a_root_inside_a_work_tree_is_refused() {
    let repo = repo();
    repo.sandbox.configure(&format!("worktree.root = {:?}", repo.path.join("trees")));
    assert_contains(call(&repo, "git_worktree_create", json!({})).refused("not_allowed"), "worktree.root");
    assert!(!repo.has("trees"));
}

#[test]
fn only_a_managed_worktree_itself_is_removed() {
    let repo = repo();
    let (worktree, replaced) = (create(&repo, "f"), create(&repo, "g"));
    repo.sh("git worktree add -q ../by-hand");
    worktree.sh("mkdir sub ../plain; rm -rf ../g; ln -s f ../g");
    let plain = worktree.path.with_file_name("plain");
    for path in
        [repo.path.clone(), repo.sandbox.path("by-hand"), worktree.path.join("sub"), plain, replaced.path]
    {
        call(&repo, "git_worktree_remove", json!({"path": path, "force": true})).refused("not_managed");
        assert!(path.exists());
    }
}
