//! `git_status` and `git_branch_rename`.

use super::*;
use crate::support::each;

#[test]
fn status_names_each_change_and_leaves_the_index() {
    let repo = repo();
    repo.with_origin();
    repo.sh("git branch -qu origin/main; echo b > b; echo c > c; git add .; git commit -qm more
             echo 2 > a; rm b; git mv c 'c d'; echo e > e; git add e; mkdir f; touch f/ü");
    let index = repo.sh("cksum .git/index");
    let status = repo.serve().call("git_status", json!({"cwd": "f"}));
    assert_eq!(each(&status["files"], "path"), ["a", "b", "c d", "e", "f/ü"]);
    assert_eq!(each(&status["files"], "status"), ["modified", "deleted", "renamed", "added", "untracked"]);
    let summary = ["root", "branch", "upstream", "ahead", "behind", "changed"].map(|field| &status[field]);
    assert_eq!(json!(summary), json!([repo.path, "main", "origin/main", 1, 0, 5]));
    assert_eq!(repo.sh("cksum .git/index"), index);
}

#[test]
fn an_unborn_branch_has_a_name_and_a_detached_head_none() {
    let repo = repo();
    repo.sh("git switch -qd; git init -q ../unborn");
    assert_eq!(call(&repo, "git_status", json!({})).json()["branch"], Value::Null);
    assert_eq!(call(&repo, "git_status", json!({"cwd": "../unborn"})).json()["branch"], "main");
    call(&repo, "git_branch_rename", json!({"to": "x"})).refused("state_changed");
}

#[test]
fn a_rename_moves_the_ledger_but_not_the_folder() {
    let repo = repo();
    let worktree = create_with(&repo, json!({})).1;
    let mut server = repo.serve();
    server.refused("git_branch_rename", json!({"to": "x"}), "ambiguous_worktree");
    server.refused("git_branch_rename", json!({"to": "main", "cwd": worktree.path}), "invalid_argument");
    assert_eq!(
        server.call("git_branch_rename", json!({"to": "Fix the Login", "cwd": worktree.path}))["branch"],
        "fix-the-login"
    );
    assert!(repo.sandbox.ledger_text().contains(r#""branch":"fix-the-login""#));
    assert_eq!(
        (branches(&repo), worktree.has("a")),
        (vec!["fix-the-login".to_owned(), "main".to_owned()], true)
    );
}
