//! `git_pr_feedback`.

use super::{Scene, WIDGETS};
use crate::support::fake_github::{Check, Thread, sha};
use crate::support::{assert_contains, each, json};

#[test]
fn feedback_shows_what_to_fix_and_stays_small() {
    let scene = Scene::new();
    let stamp = "2026-01-01T00:00:00.1234567Z";
    let log = format!(
        "{}{stamp} \x1b[31massertion failed\x1b[0m\r\n{stamp} ##[error]Exit code 1.\n{stamp} Post job cleanup.\n",
        format!("{stamp} compiling\n").repeat(50_000)
    );
    scene.github.edit(WIDGETS, |repo| repo.logs.insert(2, log));
    scene.edit_pr(|pr| {
        pr.checks.extend([Check::new(2, "lint", "FAILURE"), Check::new(3, "expired", "CANCELLED")]);
        pr.reviews =
            vec![("APPROVED", "Fine", sha(12)), ("CHANGES_REQUESTED", "Needs a test\x1b[2J", sha(12))];
        pr.threads = vec![Thread { resolved: true, comments: vec!["Done".into()] }; 120];
        pr.threads.push(Thread { resolved: false, comments: vec!["Why?".into(), "Because".into()] });
    });
    let mut server = scene.repo.serve();
    let result = server.call("git_pr_feedback", json!({"pr": 12}));
    assert_eq!(each(&result["failed_checks"], "name"), ["lint", "expired"]);
    let tail = |n: usize| result["failed_checks"][n]["log_tail"].as_str().unwrap();
    assert!(tail(0).ends_with("compiling\nassertion failed\n##[error]Exit code 1."), "{}", tail(0));
    assert!(tail(1).starts_with("(no log: "));
    assert_eq!(each(&result["reviews"], "body"), ["Needs a test\u{fffd}[2J"]);
    assert_eq!(each(&result["threads"], "line"), [121]);
    assert_eq!(result["threads"][0]["last_reply"]["body"], "Because");
    let signed = scene.github.requests().into_iter().find(|request| request.path.starts_with("/signed"));
    assert_eq!(signed.unwrap().token, None);

    scene.edit_pr(|pr| {
        pr.threads = vec![Thread { resolved: false, comments: vec!["word ".repeat(9000)] }; 150]
    });
    assert_contains(
        server.call("git_pr_feedback", json!({"pr": 12}))["truncated"].as_str().unwrap(),
        "of 150 shown",
    );
}
