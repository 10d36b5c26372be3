use super::Project;
use crate::support::{each, json};

#[test]
fn the_list_is_newest_first_with_agents_and_files() {
    let mut project = Project::new("");
    project.turn("");
    project.sh("echo b > b");
    project.cli(&["call", "git_checkpoint_capture", "--session", "s/2", "--agent", "reviewer"]).ok();
    project.step("echo 2 > a");
    let own = project.call("list", json!({}))["checkpoints"].clone();
    assert_eq!(
        (each(&own, "id"), &own[0]["files"]),
        (vec![json!("step/0"), json!("turn/0")], &json!(["a", "b"]))
    );
    let all = project.call("list", json!({"all_threads": true}))["checkpoints"].clone();
    assert_eq!(each(&all, "thread"), ["s1", "s/2", "s1"]);
    assert_eq!(all[1]["agent"], "reviewer");
    assert_eq!(project.call("list", json!({"thread": "s/2"}))["checkpoints"][0]["files"], json!(["b"]));
    let newest = project.call("list", json!({"limit": 1}));
    assert_eq!((each(&newest["checkpoints"], "id"), &newest["more"]), (vec![json!("step/0")], &json!(true)));
    project.refused("list", json!({"limit": 0}), "invalid_argument");
}

#[test]
fn a_files_history_has_its_checkpoints_and_revisions() {
    let mut project = Project::new("git branch side; echo b > b; git add b; git commit -qm other");
    for script in ["", "echo 2 > a", "echo 2 > b"] {
        project.turn(script);
    }
    let listed = project.call("list", json!({"path": "a"}));
    assert_eq!(each(&listed["checkpoints"], "id"), ["turn/1"]);
    assert_eq!(each(&listed["refs"], "kind"), ["head", "branch", "branch", "commit"]);
    assert_eq!(listed["refs"][3]["subject"], "i");
    assert_eq!(project.call("show", json!({"at": listed["refs"][3]["name"], "path": "a"}))["content"], "1\n");
    project.refused("list", json!({"path": "--output=../out"}), "not_found");
    project.refused("list", json!({"path": "../x"}), "not_allowed");
}

#[test]
fn show_gives_a_file_as_it_was() {
    let mut project =
        Project::new("printf '\\0ab' > bin; mkdir d ../other; touch d/f ../other/f; ln -s ../other l");
    project.turn("");
    project.sh("rm a");
    let shown = project.call("show", json!({"at": "latest", "path": "a"}));
    assert_eq!(
        (&shown["content"], &shown["size"], &shown["binary"]),
        (&json!("1\n"), &json!(2), &json!(false))
    );
    let shown = project.call("show", json!({"at": 0, "path": "bin"}));
    assert_eq!((&shown["content"], &shown["size"], &shown["binary"]), (&json!(""), &json!(3), &json!(true)));
    for (path, code) in [
        ("d", "invalid_argument"),
        ("l/f", "not_found"),
        (".git/config", "not_found"),
        ("../other/f", "not_allowed"),
    ] {
        project.refused("show", json!({"at": 0, "path": path}), code);
    }
}
