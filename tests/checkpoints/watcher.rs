//! What a server's steps owe to watching, and the cases in which they must not trust it.

use super::Project;
use crate::support::{each, json};

#[test]
#[cfg(target_os = "linux")]
fn a_watched_step_runs_no_program() {
    let repo = crate::support::Sandbox::new().repo("r");
    let git =
        repo.sh("mkdir d; echo 1 > d/untracked; echo '*.log' > .gitignore; touch x.log; command -v git");
    repo.sandbox.program("git", &format!("echo \"$*\" >> \"$HOME/runs\"; exec {git} \"$@\""));
    let mut project = Project::at(repo);
    project.turn("");
    let step =
        project.step("rm ~/runs; echo 2 > d/draft; mv d/draft d/untracked; echo 2 > a; echo x >> x.log");
    assert_eq!(each(&step["files"], "new"), ["a", "d/untracked"]);
    assert_eq!(project.step("")["changed"], false);
    assert_eq!(project.step("rm a")["files"][0]["status"], "deleted");
    assert_eq!(project.sh("cat ~/runs 2>/dev/null || :"), "");
}

#[test]
fn a_write_through_an_outside_hard_link_is_seen() {
    let mut project = Project::new("ln a ../outside");
    project.turn("");
    assert_eq!(each(&project.step("echo 2 > ../outside")["files"], "new"), ["a"]);
}

#[test]
fn rules_and_settings_outside_the_work_tree_take_effect() {
    let mut project = Project::new("mkdir -p ~/.config/git; echo n > n; head -c 1100000 /dev/zero > big");
    project.turn("");
    let step = project.step("echo n > ~/.config/git/ignore");
    assert_eq!(project.paths(&step), "a\nbig");
    let step = project.step("git config core.excludesFile /dev/null");
    assert_eq!(project.paths(&step), "a\nbig\nn");
    project.sandbox.configure("checkpoint.max_file_mb = 1");
    assert_eq!(project.step("")["skipped"], json!([{"path": "big", "reason": "too_large"}]));
}

#[test]
fn a_repository_that_was_replaced_is_found_again() {
    let mut project = Project::at(crate::support::Sandbox::new().folder("elsewhere"));
    for name in ["first", "second"] {
        project.sh(&format!("rm -rf ../r; git init -q ../r; echo 1 > ../r/{name}"));
        let step = project.call("capture", json!({"kind": "step", "cwd": "../r"}));
        assert_eq!(
            (&step["checkpoint"]["id"], each(&step["files"], "new")),
            (&json!("step/0"), vec![json!(name)])
        );
    }
}
