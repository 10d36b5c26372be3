//! The ledger's files under many writers and damage.

use std::io::Write;
use std::path::PathBuf;

use crate::support::*;

fn started() -> (Repo, PathBuf) {
    let repo = Sandbox::new().repo("r");
    repo.serve_with_silent_upstream("s").result("fetch", mention(1));
    let file =
        std::fs::read_dir(repo.sandbox.home().join("sessions")).unwrap().next().unwrap().unwrap().path();
    (repo, file)
}

fn append(file: &PathBuf, text: &str) {
    std::fs::File::options().append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

fn ledger(repo: &Repo) -> Value {
    repo.call("s", "git_ledger", json!({"limit": 1000})).json()
}

#[test]
fn twenty_processes_lose_no_acknowledged_record_though_each_is_killed() {
    let (repo, _) = started();
    std::thread::scope(|scope| {
        for process in 0..20 {
            let mut server = repo.serve_with_silent_upstream("s");
            scope.spawn(move || {
                (1..=50).for_each(|n| drop(server.result("fetch", mention(process * 50 + n))));
                server.send("tools/call", json!({"name": "fetch", "arguments": mention(1)}));
                server.kill();
            });
        }
    });
    assert_eq!(ledger(&repo)["prs"].as_array().unwrap().len(), 1000);
}

#[test]
fn torn_and_unknown_lines_are_counted_kept_and_stop_nothing() {
    let (repo, file) = started();
    append(
        &file,
        "{\"v\":2,\"kind\":\"pr\",\"new\":true}\n{\"v\":1,\"kind\":\"dream\"}\n{\"v\":1,\"kind\":\"pr\",\"key\":\"git",
    );
    let damaged = std::fs::read_to_string(&file).unwrap();
    repo.serve_with_silent_upstream("s").result("fetch", mention(2));
    let ledger = ledger(&repo);
    assert_eq!(each(&ledger["prs"], "key"), ["github.com/a/b#2", "github.com/a/b#1"]);
    assert_contains(ledger["warnings"].to_string(), "3 torn or unknown lines skipped");
    assert!(std::fs::read_to_string(&file).unwrap().starts_with(&damaged));
}

#[test]
fn a_ledger_whose_first_line_is_torn_still_belongs_to_its_session() {
    let (repo, file) = started();
    std::fs::write(&file, "{\"v\":1,\"kind\":\"sess").unwrap();
    repo.call("s", "git_worktree_create", json!({"branch": "f"})).ok();
    assert_eq!(each(&ledger(&repo)["worktrees"], "branch"), ["f"]);
    std::fs::remove_dir_all(repo.sandbox.home().join("worktrees/r/f")).unwrap();
    assert_eq!(each(&ledger(&repo)["worktrees"], "state"), ["missing"]);
    assert_eq!(std::fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}

#[test]
fn noticing_a_change_made_elsewhere_does_not_make_a_session_active() {
    let (repo, _) = started();
    let created = repo.call("s", "git_worktree_create", json!({"branch": "f"})).json();
    repo.serve_with_silent_upstream("newer").result("fetch", mention(2));
    std::fs::remove_dir_all(created["cwd"].as_str().unwrap()).unwrap();
    assert_eq!(each(&ledger(&repo)["worktrees"], "state"), ["missing"]);
    let listed = repo.cli(&["sessions", "--json"]).ok();
    assert!(listed.find(r#""newer""#).unwrap() < listed.find(r#""s""#).unwrap(), "{listed}");
}

#[test]
fn the_index_is_only_a_cache() {
    let (repo, file) = started();
    repo.call("s", "git_worktree_create", json!({"branch": "f"})).ok();
    let record = std::fs::read_to_string(&file).unwrap().lines().nth(1).unwrap().to_owned();
    append(&file, &format!("{record}\n").repeat(3000));
    ledger(&repo);
    repo.call("s", "git_worktree_create", json!({"branch": "g"})).ok();
    let cache = repo.sandbox.folder(repo.sandbox.home().join("cache"));
    for damage in ["true", "for file in ledgers-*; do test -f $file; echo junk > $file; done", "rm -r ./*"] {
        cache.sh(damage);
        assert_eq!(each(&ledger(&repo)["worktrees"], "branch"), ["g", "f"], "{damage}");
    }
}
