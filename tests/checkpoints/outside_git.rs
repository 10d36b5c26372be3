//! Folders that are no repository, and those that become one.

use super::Project;
use crate::support::{Sandbox, assert_contains, each, json};

#[test]
fn a_folder_outside_git_gets_a_private_repository() {
    let mut project = Project::at(Sandbox::new().folder("plain"));
    project.refused("list", json!({}), "not_a_repository");
    let turn = project.turn("mkdir d; echo 1 > d/f; echo '*.tmp' > .gitignore");
    assert_eq!((&turn["branch"], &turn["stats"]["files"]), (&json!(null), &json!(2)));
    project.sh("echo 2 > d/f; echo t > x.tmp; echo n > new");
    assert_eq!(project.call("diff", json!({"from": 0, "cwd": "d"}))["summary"], "2 files, +2 −1");
    assert_eq!(each(&project.call("list", json!({"path": "d"}))["checkpoints"], "id"), ["turn/0"]);
    project.revert_after("");
    assert_eq!(project.sh("cat d/f; LC_ALL=C ls -A"), "1\n.gitignore\nd\nx.tmp");
    for cwd in ["/", "~"] {
        project.refused("capture", json!({"cwd": cwd}), "not_allowed");
    }
    project.refused("capture", json!({"cwd": "missing"}), "not_a_repository");
}

#[test]
fn checkpoints_outlast_git_init_and_its_undoing() {
    let mut project = Project::at(Sandbox::new().folder("plain"));
    project.turn("echo 1 > f");
    project.step("echo 2 > f");
    project.call("capture", json!({"thread": "other"}));
    project.sh("git config --global transfer.hideRefs refs/worktally; git init -q; echo 3 > f");
    assert_eq!(project.call("show", json!({"at": 0, "thread": "other", "path": "f"}))["content"], "2\n");
    assert_eq!(project.turn("")["checkpoint"]["id"], "turn/1");
    assert_contains(project.refused("revert", json!({"to": 0}), "state_changed"), "became a repository");
    project.call("revert", json!({"to": "step/0", "force": true}));
    assert_eq!(project.sh("git fsck --no-dangling 2>/dev/null; cat f"), "2");
    project.revert_after("rm -rf .git");
    assert_eq!(project.read("f"), "1\n");
}

#[test]
fn copied_checkpoints_that_the_user_deletes_stay_deleted() {
    let folder = Sandbox::new().folder("plain");
    folder.call("s", "git_checkpoint_capture", json!({})).ok();
    let ids = || each(&folder.call("s", "git_checkpoint_list", json!({})).json()["checkpoints"], "id");
    folder.sh("git init -q");
    assert_eq!(ids(), ["turn/0"]);
    folder.sh("git for-each-ref --format='delete %(refname)' | git update-ref --stdin");
    assert!(ids().is_empty());
}

#[test]
fn another_folder_at_that_path_or_a_sha256_repository_starts_anew() {
    for script in ["rm -rf plain; sleep 0.05; git init -q plain", "git init -q --object-format=sha256 plain"]
    {
        let sandbox = Sandbox::new();
        let folder = sandbox.folder("plain");
        let capture = || folder.call("s", "git_checkpoint_capture", json!({})).json();
        folder.sh("echo secret > .env");
        capture();
        sandbox.folder("").sh(script);
        assert_eq!(capture()["checkpoint"]["id"], "turn/0", "{script}");
    }
}
