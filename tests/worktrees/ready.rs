//! `.worktreeinclude`, setup and trust.

use super::*;
use crate::support::{Client, Server, assert_contains, eventually};

/// The state that a setup ends in.
fn outcome(repo: &Repo, worktree: &Repo) -> Value {
    eventually("the end of setup", || listed(repo, worktree)["setup"]["state"] != "running");
    listed(repo, worktree)["setup"].clone()
}

#[test]
fn included_files_are_copied_only_where_they_stay_ignored() {
    let repo = repo();
    repo.sh("printf '.env\\ncerts/\\n*.log\\n' > .gitignore; git add .; git commit -qm g; echo local >> .gitignore
             mkdir certs; echo s | tee .env certs/key x.log local > plain; chmod 600 .env");
    repo.write(".worktreeinclude", "\u{feff}.env\r\n\r\ncerts/\r\nlocal\r\nplain\r\n");
    let (created, worktree) = create_with(&repo, json!({"branch": "f"}));
    assert_eq!(
        worktree.sh("cat .env certs/key; ls; ls -l .env | cut -c1-10; git status -s"),
        "s\ns\na\ncerts\n-rw-------"
    );
    assert_contains(created["warnings"].to_string(), "not copied: local\"");
}

#[test]
fn nothing_is_copied_through_a_link() {
    let repo = repo();
    repo.sh("mkdir ../outside; ln -s \"$PWD/../outside\" conf; git add conf; git commit -qm link; git branch linked
             git rm -q conf; git commit -qm gone; mkdir conf; echo s > conf/.env; echo .env | tee .git/info/exclude > .worktreeinclude");
    assert_contains(create_with(&repo, json!({"branch": "linked"})).0["warnings"].to_string(), "conf/.env");
    assert!(!repo.has("../outside/.env"));
}

#[test]
fn setup_runs_in_the_background_with_names_as_variables_and_no_token() {
    let repo = repo();
    repo.sandbox.set("GH_TOKEN", "secret").set("GITHUB_TOKEN", "secret");
    let script = "until [ -e go ]; do sleep 0.05; done; echo $WORKTALLY_BRANCH/$GH_TOKEN$GITHUB_TOKEN";
    repo.sandbox.configure(&format!("worktree.setup = ['sh', '-c', '{script}']"));
    let branch = "x$(touch${IFS}mark)";
    let (created, worktree) = create_with(&repo, json!({"branch": branch}));
    assert_eq!(created["worktree"]["setup"]["state"], "running");
    assert_contains(remove(&repo, &worktree, false).refused("in_use"), "setup");
    worktree.write("go", "");
    let setup = outcome(&repo, &worktree);
    assert_eq!(
        (&setup["state"], repo.read(setup["log"].as_str().unwrap())),
        (&json!("ok"), format!("{branch}/\n"))
    );
    assert!(!worktree.has("mark") && !repo.has("mark"));
}

#[test]
fn setup_runs_after_the_servers_program_was_replaced() {
    let repo = repo();
    repo.sandbox.configure("worktree.setup = ['true']");
    repo.sh(&format!("cp {:?} ../program", env!("CARGO_BIN_EXE_worktally")));
    let mut command = repo.sandbox.command(repo.sandbox.path("program"), &repo.path);
    command.args(["serve", "--session", "s1"]);
    let mut server = Server::start(command, Client::default());
    repo.sh("cp ../program ../upgrade; mv ../upgrade ../program");
    let worktree = repo.sandbox.at(&server.call("git_worktree_create", json!({}))["cwd"]);
    assert_eq!(outcome(&repo, &worktree)["state"], "ok");
}

#[test]
fn a_failed_setup_keeps_the_worktree_and_shows_its_log() {
    let repo = repo();
    for (branch, argv, shown) in [
        ("f", "'sh', '-c', 'echo no such package >&2; exit 3'", "no such package"),
        ("g", "'no-such-program'", "cannot run no-such-program"),
        ("h", "'sh', '-c', 'echo dying; kill -9 $PPID'", "dying"),
    ] {
        repo.sandbox.configure(&format!("worktree.setup = [{argv}]"));
        let worktree = create(&repo, branch);
        let setup = outcome(&repo, &worktree);
        assert_eq!((&setup["state"], worktree.has("a")), (&json!("failed"), true));
        assert_contains(setup["tail"].to_string(), shown);
    }
}

#[test]
fn a_projects_setup_needs_trust_again_after_each_change() {
    let repo = repo();
    let state = |branch| {
        let worktree = create(&repo, branch);
        (outcome(&repo, &worktree)["state"].clone(), worktree.has("ran"))
    };
    repo.write(".worktally.toml", "worktree.setup = ['touch', 'ran']");
    repo.cli(&["trust"]).refused("not_allowed");
    assert_eq!(state("f"), (json!("untrusted"), false));
    assert_contains(repo.cli(&["trust", "--yes"]).ok(), r#"["touch", "ran"]"#);
    assert_eq!(state("g"), (json!("ok"), true));
    repo.write(".worktally.toml", "worktree.setup = ['touch', 'ran', 'more']");
    assert_eq!(state("h"), (json!("untrusted"), false));
    repo.cli(&["trust", "--yes"]).ok();
    repo.with_origin();
    assert_eq!(state("i"), (json!("untrusted"), false));
    repo.cli(&["trust", "--yes"]).ok();
    assert_eq!(state("j"), (json!("ok"), true));
    repo.cli(&["trust", "--revoke"]).ok();
    assert_eq!(state("k"), (json!("untrusted"), false));
}

#[test]
fn a_default_branch_of_any_name_is_set_up_also_offline() {
    let repo = repo();
    repo.sh("git branch -m develop");
    repo.with_origin();
    repo.sandbox.configure("worktree.setup = ['true']");
    for _ in 0..2 {
        let (created, worktree) = create_with(&repo, json!({}));
        assert_eq!(created["worktree"]["base"]["ref"], "origin/develop");
        assert_eq!(outcome(&repo, &worktree)["state"], "ok");
        repo.sh("rm -rf ../r-origin.git");
    }
}

#[test]
fn setup_does_not_run_a_strangers_branch() {
    let repo = repo();
    repo.with_origin();
    repo.sh("git clone -q ../r-origin.git ../clone; (cd ../clone; git commit -q --allow-empty -m x; git push -q origin HEAD:theirs)
             git fetch -q; git branch -q copy origin/theirs
             git switch -qc mine; git commit -q --allow-empty -m m; git push -qu origin mine; git switch -q main");
    repo.sandbox.configure("worktree.setup = ['true']");
    for (arguments, state) in [
        (json!({"branch": "theirs"}), "untrusted"),
        (json!({"branch": "copy"}), "untrusted"),
        (json!({"base": "origin/theirs"}), "untrusted"),
        (json!({"base": repo.sh("git rev-parse copy")}), "untrusted"),
        (json!({"branch": "mine"}), "ok"),
        (json!({}), "ok"),
    ] {
        assert_eq!(outcome(&repo, &create_with(&repo, arguments.clone()).1)["state"], state, "{arguments}");
    }
}

#[test]
fn an_included_folder_stays_as_private_as_it_was() {
    let repo = repo();
    repo.sh("echo certs | tee .gitignore .worktreeinclude; git add .; git commit -qm rules
        mkdir -m 700 certs; echo key > certs/key");
    assert_eq!(create(&repo, "f").sh("cat certs/key; ls -ld certs | cut -c1-10"), "key\ndrwx------");
}
