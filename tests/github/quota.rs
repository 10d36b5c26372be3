//! Rate limits, and refreshes that spare the budget.

use super::{Scene, WIDGETS, key, status_of};
use crate::support::fake_github::{Reply, Twist};
use crate::support::{assert_contains, each, json};

fn exhausted(reply: Reply, seconds: i64) -> Reply {
    reply
        .with("x-ratelimit-remaining", 0)
        .with("x-ratelimit-reset", jiff::Timestamp::now().as_second() + seconds)
}

fn graphql_limit(kind: &str) -> Reply {
    Reply::json(200, json!({"errors": [{"type": kind, "message": "API rate limit exceeded"}]}))
}

#[test]
fn after_any_form_of_limit_no_process_asks_again() {
    let two_hours_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(2);
    let two_hours_ago = two_hours_ago.strftime("%a, %d %b %Y %T GMT");
    for limit in [
        exhausted(graphql_limit("RATE_LIMITED"), 900),
        // Our clock is two hours ahead of GitHub's.
        exhausted(graphql_limit("RATE_LIMITED"), -6300).with("date", two_hours_ago),
        graphql_limit("RATE_LIMIT"),
        Reply::json(200, json!({"errors": [{"message": "You have exceeded a secondary rate limit"}]})),
        Reply::error(403, "You have exceeded a secondary rate limit"),
        Reply::error(429, "Slow down").with("retry-after", 120),
    ] {
        let scene = Scene::new();
        scene.github.script("PrStatus", [Twist::Nothing, Twist::Instead(limit)]);
        let ask = || scene.repo.call("s1", "git_pr_status", json!({"pr": 12, "wait": "checks"}));
        ask().ok();
        ask().refused("rate_limited");
        assert_contains(ask().refused("rate_limited"), "ready to merge; read ");
        let feedback = scene.repo.call("s1", "git_pr_feedback", json!({"pr": 12}));
        assert_contains(feedback.refused("rate_limited"), "Last known: ");
        assert_eq!(scene.github.requests().len(), 2);
    }
}

#[test]
fn a_limit_ends_at_its_reset_and_spares_the_other_budget() {
    let scene = Scene::new();
    let mut server = scene.repo.serve();
    let limits = [0, 900].map(|seconds| Twist::Instead(exhausted(Reply::error(403, "Forbidden"), seconds)));
    scene.github.script("/runs", limits);
    (0..3).for_each(|_| drop(server.refused("ci_list", json!({}), "rate_limited")));
    assert_eq!(scene.github.count("/runs"), 2);
    assert_eq!(status_of(&mut server, 12)["ready"], true);
}

#[test]
fn a_wait_outlasts_a_limit_that_ends_before_its_timeout() {
    let scene = Scene::new();
    let brief = || Twist::Instead(Reply::error(429, "Slow down").with("retry-after", 0));
    scene.github.script("PrStatus", (0..5).map(|_| brief()));
    let waited = scene.repo.call("s1", "git_pr_status", json!({"pr": 12, "wait": "checks", "timeout": 300}));
    assert_eq!((&waited.json()["outcome"], scene.github.count("PrStatus")), (&json!("passed"), 6));
    scene.github.script("BranchPrs", [brief()]);
    scene.repo.call("s1", "git_pr_status", json!({"pr": "branch-12", "wait": "checks"})).ok();
    assert_eq!(scene.github.count("BranchPrs"), 2);
    scene.github.script("/runs/404", [brief()]);
    scene.repo.call("s1", "ci_watch", json!({"run_id": 404})).refused("not_found");
}

#[test]
fn twenty_sessions_share_one_read_and_keep_it_through_a_limit() {
    let scene = Scene::new();
    for number in 1..=20 {
        scene.github.add_pr(WIDGETS, number);
        scene.mention(&format!("s{number}"), [key(number)]);
    }
    let refresh = || scene.repo.call("new", "git_ledger", json!({"scope": "all", "refresh": true})).json();
    assert_eq!(each(&refresh()["prs"], "ready"), vec![json!(true); 20]);
    assert_eq!(scene.repo.call("s7", "git_ledger", json!({})).json()["prs"][0]["ready"], true);
    assert_eq!(std::fs::read_dir(scene.sandbox.home().join("sessions")).unwrap().count(), 20);

    scene.github.script("PrStatus", [Twist::Instead(graphql_limit("RATE_LIMITED"))]);
    for snapshot in [refresh(), refresh()] {
        assert_eq!(each(&snapshot["prs"], "ready"), vec![json!(true); 20]);
        assert_eq!(each(&snapshot["prs"], "touch_count"), vec![json!(1); 20]);
        assert_contains(
            snapshot["warnings"][0].as_str().unwrap(),
            "and 17 more not refreshed (rate_limited)",
        );
    }
    assert_eq!(scene.github.requests().len(), 2);
}

#[test]
fn a_refresh_finds_the_prs_of_worktrees_but_not_of_earlier_namesakes() {
    let scene = Scene::new();
    let mut server = scene.repo.serve();
    let mut tip = |branch: &str| {
        let worktree =
            scene.sandbox.at(&server.call("git_worktree_create", json!({"branch": branch}))["cwd"]);
        worktree.sh(&format!("echo 1 > {branch}; git add .; git commit -qm {branch}; git rev-parse HEAD"))
    };
    let [_, squashed, _] = ["branch-12", "branch-13", "branch-14"].map(&mut tip);
    scene.github.edit_pr(WIDGETS, 13, |pr| (pr.state, pr.head) = ("MERGED", squashed));
    scene.github.edit_pr(WIDGETS, 14, |pr| pr.state = "MERGED");
    let snapshot = server.call("git_ledger", json!({"refresh": true}));
    assert_eq!(each(&snapshot["prs"], "key"), [key(13), key(12)]);
    assert_eq!(each(&snapshot["worktrees"], "state"), ["active", "merged", "active"]);
    assert_eq!(scene.github.requests().len(), 2);
}

#[test]
fn the_last_request_of_a_budget_stops_the_next_one() {
    let scene = Scene::new();
    let last = exhausted(Reply::json(200, json!({"total_count": 0, "workflow_runs": []})), 900);
    scene.github.script("/runs", [Twist::Instead(last)]);
    scene.repo.call("s1", "ci_list", json!({})).ok();
    assert_contains(scene.repo.call("s2", "ci_list", json!({})).refused("rate_limited"), "nothing is sent");
    assert_eq!(scene.github.requests().len(), 1);
    scene.sandbox.set("GH_TOKEN", "token-of-another");
    scene.repo.call("s2", "ci_list", json!({})).ok();
}
