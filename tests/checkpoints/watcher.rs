//! What a server's steps owe to watching, and the cases in which they must not trust it.

use super::{Project, commit, flood};
use crate::support::{Repo, Run, Sandbox, each, eventually, json};

#[test]
#[cfg(target_os = "linux")]
fn a_watched_step_runs_no_program() {
    let repo = Sandbox::new().repo("r");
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
fn a_write_whose_event_was_lost_to_an_overflow_is_seen() {
    let mut project = Project::new("");
    project.turn("");
    flood(&project);
    assert_eq!(each(&project.step("echo 2 > a")["files"], "new"), ["a", "flood-1", "flood-2"]);
}

#[test]
fn a_renamed_folder_stays_watched() {
    let mut project = Project::new("mkdir -p d/e; echo 1 > d/e/f");
    project.turn("");
    assert_eq!(each(&project.step("mv d moved; mkdir -p d/e")["files"], "new"), ["moved/e/f"]);
    let step = project.step("echo 2 > moved/e/f; echo 3 > d/e/g");
    assert_eq!(each(&step["files"], "new"), ["d/e/g", "moved/e/f"]);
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
    let mut project = Project::at(Sandbox::new().folder("elsewhere"));
    for name in ["first", "second"] {
        project.sh(&format!("rm -rf ../r; git init -q ../r; echo 1 > ../r/{name}"));
        let step = project.call("capture", json!({"kind": "step", "cwd": "../r"}));
        assert_eq!(
            (&step["checkpoint"]["id"], each(&step["files"], "new")),
            (&json!("step/0"), vec![json!(name)])
        );
    }
}

#[test]
fn attributes_that_come_with_a_folder_take_effect() {
    let mut project = Project::new(
        "git config filter.crypt.clean 'tr a-y b-z'; git config filter.crypt.smudge 'tr b-z a-y'
         mkdir d ../e; echo abc | tee d/f ../e/f; echo 'f filter=crypt' > ../e/.gitattributes",
    );
    project.turn("");
    let step = project.step("rm -r d; mv ../e d");
    assert_eq!(project.sh(&format!("git show {}:d/f", commit(&step))), "bcd");
}

fn hook(repo: &Repo, name: &str) {
    let event = json!({
        "session_id": "s1", "cwd": repo.path, "hook_event_name": name, "prompt": "go",
        "tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "call",
    });
    let mut hook = repo.sandbox.worktally(&repo.path, &["hook", "claude"]);
    Run::with_input(&mut hook, event.to_string().as_bytes()).ok();
}

fn wait_for_the_socket(repo: &Repo) {
    eventually("the server listens", || repo.try_sh("test -S ~/.worktally/run/*.sock").code == Some(0));
}

#[test]
fn a_server_that_is_suspended_or_about_to_exit_costs_no_step() {
    let repo = Sandbox::new().repo("r");
    let newest = || repo.call("s1", "git_checkpoint_list", json!({})).json()["checkpoints"][0]["id"].clone();
    let mut server = repo.serve();
    hook(&repo, "UserPromptSubmit");
    wait_for_the_socket(&repo);
    repo.sh(&format!("kill -STOP {}; echo 2 > a", server.pid()));
    hook(&repo, "PostToolUse");
    eventually("the hook's own step", || newest() == "step/0");
    repo.sh(&format!("kill -CONT {}; echo 3 > a", server.pid()));
    hook(&repo, "PostToolUse");
    server.close();
    eventually("the last step", || newest() == "step/1");
}

#[test]
#[cfg(target_os = "linux")]
fn a_hook_hands_its_step_to_the_server() {
    let repo = Sandbox::new().repo("r");
    let git = repo.sh("command -v git");
    repo.sandbox.program("git", &format!("echo \"$*\" >> \"$HOME/runs\"; exec {git} \"$@\""));
    let mut project = Project::at(repo);
    hook(&project, "UserPromptSubmit");
    project.step("");
    wait_for_the_socket(&project);
    project.sh("rm ~/runs; echo 2 > a");
    hook(&project, "PostToolUse");
    eventually("the step is saved", || project.call("list", json!({}))["checkpoints"][0]["id"] == "step/0");
    let step = &project.call("list", json!({}))["checkpoints"][0];
    assert_eq!((&step["tool_call_id"], &step["files"]), (&json!("call"), &json!(["a"])));
    // Any other process would have had to read the index.
    assert_eq!(project.sh("grep -s ls-files ~/runs || :"), "");
}
