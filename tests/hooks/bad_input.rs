//! Events that no client should send.

use super::agent::{Agent, PR_URL};
use crate::support::{Sandbox, assert_contains, each, json};

#[test]
fn a_bad_event_changes_nothing_and_is_logged() {
    let repo = Sandbox::new().repo("r");
    let agent = Agent::claude(&repo, "s");
    let prompt = |key: &str, value| {
        let mut event = agent.event("UserPromptSubmit", json!({}));
        event[key] = value;
        event.to_string().into_bytes()
    };
    let cases = [
        (Vec::new(), "is not JSON"),
        (b"{\"hook_event_name\": \xff".to_vec(), "is not JSON"),
        ("[".repeat(100_000).into_bytes(), "is not JSON"),
        (b"[1]".to_vec(), "has no hook_event_name"),
        (prompt("session_id", json!(7)), "has no session_id"),
        (prompt("session_id", "s".repeat(129).into()), "has 129 bytes"),
        (prompt("cwd", "relative".into()), "has no absolute cwd"),
        ([vec![b' '; 16 << 20], prompt("prompt", "Go.".into())].concat(), "larger than 16 MiB"),
    ];
    for (bytes, complaint) in cases {
        assert_eq!(agent.send_bytes(&bytes), "");
        assert_contains(agent.trouble().lines().last().unwrap(), complaint);
    }
    assert_eq!(repo.sandbox.folder(repo.sandbox.home()).sh("ls"), "hooks.log");
    assert_eq!(repo.sh("git for-each-ref refs/worktally"), "");
    assert_contains(repo.cli(&["doctor"]).stdout, "8 failures in 7 days");
}

#[test]
fn an_unknown_event_leaves_no_trace() {
    let repo = Sandbox::new().repo("r");
    assert_eq!(Agent::claude(&repo, "s").send("Invented", json!({})), "");
    assert!(!repo.sandbox.home().exists());
}

#[test]
fn a_misspelt_command_or_a_broken_home_still_exits_0() {
    let repo = Sandbox::new().repo("r");
    let agent = Agent { client: "cluade", ..Agent::claude(&repo, "s") };
    agent.prompt();
    assert_contains(agent.trouble(), "there are no hooks for");
    repo.cli(&["hook", "claude", "--sesion", "s"]).ok();
    assert_contains(agent.trouble(), "claude --sesion s");
    repo.cli(&["hook", "claude", "--agent", "tester"]).ok();
    assert_contains(agent.trouble().lines().last().unwrap(), "is not JSON");
    repo.sandbox.set("WORKTALLY_HOME", repo.path.join("a"));
    Agent::claude(&repo, "s").prompt();
    assert_eq!(repo.read("a"), "1\n");
}

#[test]
fn broken_settings_lose_no_pull_request() {
    let repo = Sandbox::new().repo("r");
    repo.write(".worktally.toml", "[checkpoint]\natuo = 'off'\n");
    let agent = Agent::claude(&repo, "s");
    agent.prompt();
    agent.report("gh pr create --fill", PR_URL);
    assert_contains(agent.trouble(), "atuo");
    assert_contains(repo.sandbox.ledger_text(), PR_URL);
}

#[test]
fn a_bom_and_half_an_emoji_are_read() {
    let agent = Agent::claude(&Sandbox::new().folder("plain"), "../s");
    let event =
        agent.event("PostToolUse", json!({"tool_name": "Read", "tool_response": format!("{PR_URL} HALF")}));
    agent.send_bytes(format!("\u{feff}{event}\r\n").replace("HALF", "\\ud83d").as_bytes());
    assert_eq!(each(&agent.ledger()["prs"], "url"), [PR_URL]);
}
