//! A full disk, a home that cannot be written, a start folder that is gone, programs that hang.

use super::files;
use crate::support::*;

/// A server in its own mount namespace, prepared by `mounts`.
fn serve_on(repo: &Repo, mounts: &str) -> Server {
    let mut command = repo.sandbox.command("unshare", &repo.path);
    let script = format!("{mounts}; exec \"$0\" serve --session s1");
    command.args(["--map-root-user", "--mount", "sh", "-ec", &script, env!("CARGO_BIN_EXE_worktally")]);
    Server::start(command, Client::default())
}

fn assert_nothing_was_left(repo: &Repo) {
    assert_eq!(repo.sh("git for-each-ref --format='%(refname)' refs/heads"), "refs/heads/main");
    assert_eq!(repo.sh("git worktree list").lines().count(), 1);
    assert_eq!(repo.sh("find .git $TMPDIR -name '*.lock' -o -name '*tmp*' -type f; ls -A $TMPDIR"), "");
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_full_disk_is_named_and_changes_nothing() {
    let repo = Sandbox::new().repo("r");
    repo.call("s1", "git_checkpoint_capture", json!({})).ok();
    repo.write("a", "unsaved");
    let fill = "mount -t tmpfs -o size=64k none ~/.worktally; cat /dev/zero > ~/.worktally/filler 2>/dev/null || true";
    let mut server = serve_on(&repo, fill);
    for (tool, arguments) in
        [("git_worktree_create", json!({"branch": "f"})), ("git_checkpoint_revert", json!({"to": 0}))]
    {
        assert_contains(server.refused(tool, arguments, "io_failed"), "free some disk space");
    }
    assert_eq!(repo.read("a"), "unsaved");
    assert_nothing_was_left(&repo);
}

#[test]
#[ignore = "needs mount namespaces"]
fn a_read_only_home_can_be_listed_but_not_changed() {
    let repo = Sandbox::new().repo("r");
    repo.call("s1", "git_checkpoint_capture", json!({})).ok();
    repo.serve_with_silent_upstream("s1").result("fetch", mention(1));
    let mut server = serve_on(&repo, "mount --bind ~ ~; mount -o remount,bind,ro ~");
    server.refused("git_worktree_create", json!({"branch": "f"}), "sandboxed");
    server.refused("git_checkpoint_capture", json!({}), "sandboxed");
    assert_eq!(server.call("git_ledger", json!({"scope": "repo"}))["counts"]["prs"], 1);
    assert_eq!(each(&server.call("git_checkpoint_list", json!({}))["checkpoints"], "id"), ["turn/0"]);
    assert_nothing_was_left(&repo);
}

#[test]
fn absolute_paths_work_after_the_start_folder_was_deleted() {
    let sandbox = Sandbox::new();
    let (repo, start) = (sandbox.repo("r"), sandbox.repo("start"));
    let mut deleted_later = start.serve();
    let mut command = sandbox.command("sh", &start.path);
    command.args(["-c", "rm -rf \"$PWD\"; exec \"$0\" serve --session s2", env!("CARGO_BIN_EXE_worktally")]);
    let mut deleted_before = Server::start(command, Client::default());
    for (server, branch) in [(&mut deleted_later, "later"), (&mut deleted_before, "before")] {
        assert_contains(server.refused("git_checkpoint_capture", json!({}), "not_found"), "absolute path");
        server.call("git_checkpoint_capture", json!({"cwd": repo.path}));
        server.call("git_worktree_create", json!({"repo": repo.path, "branch": branch}));
    }
}

/// Makes `program` hang, and returns a way to wait for its process id.
fn hang(repo: &Repo, program: &str) -> impl Fn() -> String {
    let top = repo.sandbox.folder("");
    repo.sandbox.script(
        &repo.sandbox.path(program),
        &format!("echo $$ > {:?}; exec sleep 600", top.path.join("hanging")),
    );
    move || {
        eventually("the hanging program", || top.has("hanging") && top.read("hanging").ends_with('\n'));
        top.read("hanging").trim().to_owned()
    }
}

#[test]
fn a_hanging_git_hook_ends_with_its_cancelled_call() {
    let repo = Sandbox::new().repo("r");
    let hanging = hang(&repo, "r/.git/hooks/post-checkout");
    let mut server = repo.serve();
    let id = server.send("tools/call", json!({"name": "git_worktree_create", "arguments": {"branch": "f"}}));
    let hook = hanging();
    server.notify("notifications/cancelled", json!({"requestId": id}));
    eventually("the hook's end", || !is_running(&hook));
    repo.sh("rm .git/hooks/post-checkout");
    server.call("git_worktree_create", json!({"branch": "f"}));
}

#[test]
fn a_client_that_vanishes_while_a_filter_hangs_leaves_nothing_behind() {
    let repo = Sandbox::new().repo("r");
    let hanging = hang(&repo, "bin/slow-filter");
    repo.sh(
        "echo '*.db filter=crypt' > .gitattributes; git config filter.crypt.process slow-filter; echo x > m.db",
    );
    let (before, mut server) = (files(&repo), repo.serve());
    server.send("tools/call", json!({"name": "git_checkpoint_capture"}));
    let filter = hanging();
    assert_eq!(server.close(), Some(0));
    eventually("the filter's end", || !is_running(&filter));
    assert_eq!(files(&repo), before);
    assert_nothing_was_left(&repo);
}

#[test]
fn interrupting_a_command_ends_the_programs_that_it_started() {
    let repo = Sandbox::new().repo("r");
    let hanging = hang(&repo, "r/.git/hooks/post-checkout");
    let mut command = repo.sandbox.worktally(&repo.path, &["call", "git_worktree_create"]);
    let mut child = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    let hook = hanging();
    repo.sh(&format!("kill -TERM {}", child.id()));
    assert!(!child.wait().unwrap().success());
    eventually("the hook's end", || !is_running(&hook));
}
