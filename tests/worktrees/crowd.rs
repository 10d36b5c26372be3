//! Many processes at once.

use super::*;

fn at_once(repo: &Repo, count: usize, arguments: impl Fn(usize) -> Value + Sync) -> Vec<Value> {
    std::thread::scope(|scope| {
        let arguments = &arguments;
        let start = |n| scope.spawn(move || call(repo, "git_worktree_create", arguments(n)).json());
        (0..count).map(start).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// `WORKTALLY_TEST_ROUNDS` repeats it.
#[test]
fn twenty_creates_from_a_moving_origin_all_succeed() {
    let rounds: usize = std::env::var("WORKTALLY_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let repo = repo();
    let origin = repo.with_origin();
    for round in 0..rounds {
        let tip = origin
            .sh("git update-ref HEAD $(git commit-tree -p HEAD -m next HEAD^{tree}); git rev-parse HEAD");
        for created in
            at_once(&repo, 20, |n| json!({"branch": format!("f{round}-{n}"), "base": "origin/main"}))
        {
            assert_eq!(
                (&created["warnings"], &created["worktree"]["base"]["sha"]),
                (&json!([]), &json!(tip))
            );
            assert!(repo.sandbox.at(&created["cwd"]).has("a"));
        }
    }
    assert_eq!(branches(&repo).len(), 20 * rounds + 1);
    assert_eq!(call(&repo, "git_ledger", json!({})).json()["counts"]["worktrees"], 20 * rounds);
}

#[test]
fn creates_of_one_branch_share_one_worktree() {
    let repo = repo();
    let results = at_once(&repo, 6, |_| json!({"branch": "f"}));
    assert_eq!(results.iter().filter(|created| created["reused"] == false).count(), 1);
    assert!(results.iter().all(|created| created["cwd"] == results[0]["cwd"]));
}
