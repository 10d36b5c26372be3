//! The same story in every kind of repository.

use super::{Project, commit, skipped};
use crate::support::{Repo, Sandbox, each, json};

const FILL: &str = "mkdir x y; seq 9 | tee a x/f y/f; git add .; git commit -qm i";

fn repository(script: &str) -> Repo {
    let sandbox = Sandbox::new();
    sandbox.folder("").sh(&format!("fill() {{ {FILL}; }}; {script}"));
    sandbox.folder("r")
}

#[track_caller]
fn story(repo: Repo) -> Project {
    let mut project = Project::at(repo);
    let state = "cksum $(git rev-parse --git-path index HEAD) 2>&1 || :";
    let (before, a) = (project.sh(state), project.read("a"));
    project.turn("");
    assert_eq!(
        project.step("echo 10 >> a; mkdir -p x; echo n > x/new")["stats"],
        json!({"files": 2, "adds": 2, "dels": 0})
    );
    project.turn("echo later > later");
    assert_eq!(project.call("diff", json!({"from": 0}))["summary"], "3 files, +3 −0");
    assert_eq!(project.call("show", json!({"at": 0, "path": "a"}))["content"], a);
    let listed = project.call("list", json!({"all_threads": true, "path": "x/new"}));
    assert_eq!(each(&listed["checkpoints"], "id"), ["step/0"]);
    assert_eq!(project.call("revert", json!({"only": "step/0"}))["deleted"], json!(["x/new"]));
    assert_eq!(project.revert_after("")["deleted"], json!(["later"]));
    assert_eq!((project.sh(state), project.read("a")), (before, a));
    project.sh("git fsck --strict");
    assert_eq!(project.cli(&["gc", "--json"]).json()["repositories"][0]["checkpoints"], 5);
    project
}

#[test]
fn sha256() {
    story(repository("git init -q --object-format=sha256 r; cd r; fill"));
}

#[test]
fn reftable_where_git_has_it() {
    story(repository("export GIT_DEFAULT_REF_FORMAT=reftable; git init -q r; cd r; fill"));
}

#[test]
fn an_unborn_branch() {
    story(repository("git init -q r; seq 9 > r/a"));
}

#[test]
fn split_and_compressed_indexes() {
    story(repository(
        "git init -q r; cd r; git config index.version 4; git config core.splitIndex true; fill",
    ));
}

#[test]
fn a_worktree_of_a_bare_repository() {
    let mut project = story(repository(
        "git init -q o; cd o; fill; git clone -q --bare . ../b; git -C ../b worktree add -q ../r",
    ));
    project.refused("capture", json!({"cwd": "../b"}), "not_a_repository");
}

#[test]
fn a_shallow_clone() {
    story(repository(
        "git init -q o; cd o; fill; git commit -q --allow-empty -m j; git clone -q --depth 1 file://$PWD ../r",
    ));
}

#[test]
fn a_partial_clone_fetches_what_it_lacks() {
    let origin = "git init -q o; cd o; git config uploadpack.allowFilter true; echo old > a; git add a; git commit -qm o; fill";
    let mut project =
        story(repository(&format!("{origin}; git clone -q --filter=blob:none file://$PWD ../r")));
    assert_eq!(project.call("show", json!({"at": "HEAD~", "path": "a"}))["content"], "old\n");
}

#[test]
fn a_sparse_checkout_neither_loses_nor_writes_absent_files() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let mut project = story(repository(&format!(
            "git init -q r; cd r; fill; git sparse-checkout set --cone {index} x"
        )));
        assert!(!project.has("y"));
        let turn = project.turn("mkdir z; echo z > z/outside");
        assert_eq!(project.paths(&turn), "a\nx/f\ny/f\nz/outside");
        assert_eq!(project.revert_after("git sparse-checkout disable")["deleted"], json!(["z/outside"]));
    }
}

#[test]
fn a_submodule_is_named_and_left_alone() {
    let mut project = story(repository(
        "git init -q s; cd s; fill; git init -q ../r; cd ../r; fill; git submodule -q add ../s; git commit -qm s",
    ));
    let turn = project.turn("echo 2 > s/a");
    assert_eq!(skipped(&turn), ["s: submodule"]);
    assert_eq!(project.sh(&format!("git diff-tree HEAD {}", commit(&turn))), "");
    assert_eq!(skipped(&project.revert_after("")), ["s: submodule"]);
    assert_eq!(project.read("s/a"), "2\n");
    assert_eq!(project.call("capture", json!({"cwd": "s"}))["stats"]["files"], 1);
}

#[test]
fn conversions_and_lossy_filters_are_bypassed() {
    let mut project =
        Project::new("git config filter.strip.clean 'grep -v output'; git config filter.strip.smudge cat");
    project.write(
        ".gitattributes",
        "nb filter=strip\nwide working-tree-encoding=UTF-16LE\nid ident\ndos eol=crlf\n",
    );
    let files = [("nb", "code\noutput\n"), ("wide", "w\0\n\0"), ("id", "$Id: 1 $\n"), ("dos", "x\r\n")];
    files.iter().for_each(|(name, content)| project.write(name, content));
    project.turn("sleep 0.05; git add .; git commit -qm c; git config filter.strip.clean 'touch ../ran'");
    project.revert_after("rm nb wide id dos");
    assert_eq!(
        files.map(|(name, _)| (name, project.read(name))),
        files.map(|(name, content)| (name, content.to_owned()))
    );
    assert!(!project.has("../ran"));
}

#[test]
fn the_index_is_not_trusted_wherever_the_conversion_comes_from() {
    for rule in [
        "git config core.autocrlf input",
        "echo '* text' > .git/info/attributes",
        "mkdir -p ~/.config/git; echo '* text' > ~/.config/git/attributes",
        "echo '* text' > .gitattributes; git add .gitattributes; rm .gitattributes",
    ] {
        let mut project = Project::new(rule);
        project.turn("printf 'x\\r\\n' > a; sleep 0.05; git add a; test $(git cat-file -s :a) = 2");
        assert_eq!(project.call("show", json!({"at": 0, "path": "a"}))["content"], "x\r\n", "{rule}");
    }
}

#[test]
fn a_listed_filter_applies_both_ways_even_after_its_rule_is_gone() {
    let mut project = Project::new(
        "git config filter.crypt.clean 'tr a-y b-z'; git config filter.crypt.smudge 'tr b-z a-y'",
    );
    let turn = project.turn("echo 'secret* filter=crypt' > .git/info/attributes; echo abc > secret");
    assert_eq!(project.sh(&format!("git show {}:secret", commit(&turn))), "bcd");
    assert_eq!(project.call("show", json!({"at": 0, "path": "secret"}))["content"], "abc\n");
    project.revert_after("rm secret .git/info/attributes");
    assert_eq!(project.read("secret"), "abc\n");

    let broken =
        project.turn("echo 'secret* filter=crypt' > .gitattributes; git config filter.crypt.clean false");
    assert_eq!(skipped(&broken), ["secret: filter_failed"]);
    project.sh("rm secret; echo 2 > a; git config filter.crypt.smudge false");
    project.refused("revert", json!({"to": 0}), "git_failed");
    assert_eq!(project.read("a"), "2\n");
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_are_stored_as_pointers() {
    let mut project = story(repository(
        "git init -q r; cd r; git lfs install --local; git lfs track '*.bin'; echo one > m.bin; fill",
    ));
    let step = project.step("echo two > m.bin");
    assert!(project.sh(&format!("git show {}:m.bin", commit(&step))).starts_with("version https://git-lfs"));
    let undo = project.revert_after("")["undo"].clone();
    assert_eq!(project.sh("cat m.bin; git status -s"), "one");
    project.call("revert", json!({"to": undo}));
    assert_eq!(project.read("m.bin"), "two\n");
}

#[test]
#[ignore = "needs git-lfs"]
fn where_lfs_downloads_nothing_files_and_pointers_both_come_back_as_they_were() {
    let mut project = Project::new(
        "git lfs install --local --skip-smudge; git lfs track '*.bin'; git config lfs.fetchexclude '*'
         echo one | tee whole.bin pointer.bin; git add .; git commit -qm b; rm pointer.bin; git checkout -q .",
    );
    let files = |project: &Project| [project.read("whole.bin"), project.read("pointer.bin")];
    let before = files(&project);
    assert!(before[1].starts_with("version https://git-lfs"));
    project.turn("");
    project.revert_after("rm *.bin");
    assert_eq!(files(&project), before);
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_prune_takes_nothing_that_a_checkpoint_needs() {
    let mut project = Project::new(
        "git lfs install --local; git lfs track '*.bin'; echo one > m.bin; git add .; git commit -qm b",
    );
    project.turn("");
    let undo = project.revert_after("echo precious > m.bin")["undo"].clone();
    project.turn("");
    project.cli(&["gc"]).ok();
    project.sh("git lfs prune; ! grep -r precious .git/lfs/objects");
    project.call("revert", json!({"to": undo}));
    assert_eq!(project.read("m.bin"), "precious\n");

    let dropped = project.turn("echo dropped > m.bin; git commit -qam c")["checkpoint"]["id"].clone();
    project.turn("git reset -q --hard HEAD~");
    project.sh("git lfs prune; ! grep -r dropped .git/lfs/objects");
    project.call("revert", json!({"to": dropped}));
    assert_eq!(project.read("m.bin"), "dropped\n");
}

#[test]
fn a_git_directory_of_any_name_is_left_alone() {
    let repo = Sandbox::new().folder("r");
    repo.sh("git init -q --separate-git-dir=.repo; echo 1 > a; git add -A; git commit -qm i; mkdir bare");
    let mut project = Project::at(repo);
    project.turn("");
    let step = project.step("git init -q --bare bare");
    assert_eq!(skipped(&step), [".repo: nested_repository", "bare: nested_repository"]);
    project.revert_after("echo 2 > a; git commit -qam two; git push -q ./bare main");
    assert_eq!(project.sh("git fsck --no-dangling; cat a; git -C bare log --format=%s main"), "1\ntwo\ni");
}

#[test]
fn many_files_and_an_index_without_a_checksum() {
    story(repository(
        "git init -q r; cd r; git config feature.manyFiles true; git config index.skipHash true; fill",
    ));
}
