//! The status of many pull requests. Both sides reach one stand-in over TLS, through a proxy.

use std::time::Duration;

use crate::measure::{self, Target, call, interleave, peer, report, time};
use crate::support::fake_github::{Company, Reply, Twist};
use crate::support::{Sandbox, each, json};

const PRS: u64 = 100;
const REPO: &str = "acme/widgets";
const FIELDS: &str = "title,state,isDraft,reviewDecision,mergeable,mergeStateStatus,statusCheckRollup";

pub fn run() {
    let Some(gh) = peer("gh") else { return };
    let (sandbox, host) = (Sandbox::new(), Company::HOST);
    let (company, repo) = (Company::start(&sandbox), sandbox.repo("widgets"));
    let github = &company.github;
    company.trust(&sandbox);
    sandbox.set("GH_HOST", host).set("GH_ENTERPRISE_TOKEN", "token-of-the-benchmark");
    sandbox.set("GH_TELEMETRY", "0").set("GH_NO_UPDATE_NOTIFIER", "1");
    repo.sh(&format!("git remote add origin https://{host}/{REPO}.git"));
    let mut server = repo.serve();
    for number in 1..=PRS {
        github.add_pr(REPO, number);
        call(&mut server, "git_pr_status", json!({"pr": number}));
    }
    assert_eq!(
        each(&repo.call("s1", "git_pr_status", json!({})).json()["prs"], "ready"),
        [true; PRS as usize]
    );
    github.world(|world| world.latency = Duration::from_millis(50));

    let mut requests = 0;
    let mut ours = || {
        let before = github.requests().len();
        let (elapsed, result) = call(&mut server, "git_pr_status", json!({}));
        assert_eq!(result["errors"], json!([]));
        requests = requests.max(github.requests().len() - before);
        elapsed
    };
    let view = |number: u64| {
        let pr = json!({"id": "x", "number": number, "state": "OPEN"});
        let answer = Reply::json(200, json!({"data": {"repository": {"pullRequest": pr}}}));
        github.script("PullRequestByNumber", [Twist::Instead(answer)]);
        let mut command = sandbox.command(&gh, &repo.path);
        // With the repository named, gh need not ask git for it.
        command.args(["pr", "view", &number.to_string(), "--repo", REPO, "--json", FIELDS]);
        time(|| assert!(measure::run(&mut command).contains("OPEN")))
    };
    let times = interleave(3, [&mut ours, &mut || (1..=PRS).map(view).sum()]);
    let work = "Status of 100 PRs, at 50 ms a request";
    report(work, "`gh pr view` for each", times, Target::Faster(20.0));
    let met = if requests <= 5 { "yes" } else { "**no**" };
    println!("| Requests for that status | | {requests} | | | at most 5 | {met} |");
}
