//! Settings files as people really save them.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_bom_crlf_blank_lines_and_a_tilde_are_fine() {
    let sandbox = Sandbox::new();
    sandbox.configure("\u{feff}\r\n# mine\r\n[worktree]\r\n\r\nroot = \"~/мои деревья/\"\r\n[checkpoint]\r\nauto = \"Turn\"\r\n");
    let created = sandbox.repo("r").call("s", "git_worktree_create", json!({"branch": "f"})).json();
    assert_eq!(created["cwd"], json!(sandbox.path("home/мои деревья/r/f")));
}

#[test]
fn a_misspelt_key_is_named_with_its_file_and_line() {
    let repo = Sandbox::new().repo("r");
    repo.write(".worktally.toml", "[checkpoint]\n\nmax_file_md = 5\n");
    let refusal = repo.call("s", "git_checkpoint_capture", json!({})).refused("invalid_argument");
    assert_contains(&refusal, ".worktally.toml, line 3: unknown key `max_file_md`");
    assert_contains(&refusal, "`max_file_mb`");
}

#[test]
fn a_file_that_is_no_settings_file_is_refused() {
    let repo = Sandbox::new().repo("r");
    let capture = || repo.call("s", "git_checkpoint_capture", json!({}));
    repo.write(".worktally.toml", "#".repeat((1 << 20) + 1));
    capture().refused("too_large");
    repo.write(".worktally.toml", format!("a = {}", "[".repeat(100_000)));
    capture().refused("invalid_argument");
    repo.write(".worktally.toml", b"\xff\xfe[\0");
    assert_contains(capture().refused("invalid_argument"), "save it as UTF-8");
    repo.sh("rm .worktally.toml; mkfifo .worktally.toml");
    assert_contains(capture().refused("invalid_argument"), "not a regular file");
}

#[test]
fn a_project_cannot_set_the_users_keys() {
    let repo = Sandbox::new().repo("r");
    repo.write(".worktally.toml", "allowed_roots = []\n[worktree]\nroot = \"../elsewhere\"\n");
    let created = repo.call("s", "git_worktree_create", json!({"branch": "f"})).json();
    assert_eq!(created["cwd"], json!(repo.sandbox.home().join("worktrees/r/f")));
    assert_contains(created["warnings"].to_string(), "`allowed_roots` is ignored");
    assert_contains(created["warnings"].to_string(), "until you run `worktally trust`");
}

#[test]
fn the_home_folder_is_private_and_can_be_moved() {
    let sandbox = Sandbox::new();
    sandbox.set("WORKTALLY_HOME", sandbox.path("elsewhere"));
    sandbox.repo("r").call("s", "git_checkpoint_capture", json!({})).ok();
    assert_eq!(sandbox.path("elsewhere").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!sandbox.home().exists());
}
