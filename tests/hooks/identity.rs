//! Hooks, the server and the shell agree on the session.

use super::agent::{Agent, PR_URL, payload};
use crate::support::{Client, Repo, Sandbox, Server, Value, each, json};

fn serve(repo: &Repo, client: &'static str, args: &[&str]) -> Server {
    repo.sandbox.serve_as(Client::stateless(client), &repo.path, args)
}

fn session_of(server: &mut Server) -> Value {
    server.call("git_ledger", json!({}))["session"].take()
}

#[test]
fn a_call_belongs_to_the_session_of_its_captured_hook() {
    let clients = [
        ("claude", "claude-code", "claude-code/PreToolUse.mcp.json", "claude-code/mcp-tools-call.json"),
        ("codex", "codex-mcp-client", "codex/PreToolUse.mcp.json", "codex/mcp-tools-call.json"),
        (
            "gemini",
            "gemini-cli-mcp-client",
            "gemini-cli/BeforeTool.mcp.json",
            "gemini-cli/mcp-tools-call.json",
        ),
    ];
    for (client, name, hook, request) in clients {
        let repo = Sandbox::new().repo("r");
        // As under `claude --continue`, where the variable names no real session.
        repo.sandbox.set("CLAUDE_CODE_SESSION_ID", "wrong");
        let mut server = serve(&repo, name, &[]);
        Agent { client, ..Agent::claude(&repo, "") }.replay(hook);
        server.meta = payload(request)["params"]["_meta"].take();
        assert_eq!(session_of(&mut server), payload(hook)["session_id"], "{client}");
    }
}

#[test]
fn the_server_and_the_shell_follow_a_clear() {
    let repo = Sandbox::new().repo("r");
    repo.sandbox.set("CLAUDE_CODE_SESSION_ID", "first");
    let mut server = serve(&repo, "claude-code", &[]);
    let first = Agent::claude(&repo, "first");
    first.send("SessionStart", json!({"source": "startup"}));
    assert_eq!(session_of(&mut server), "first");
    first.send("SessionEnd", json!({"reason": "clear"}));
    Agent::claude(&repo, "second").send("SessionStart", json!({"source": "clear"}));
    assert_eq!(session_of(&mut server), "second");
    assert_eq!(repo.cli(&["call", "git_ledger"]).json()["session"], "second");
    assert_ne!(session_of(&mut serve(&repo, "another-client", &[])), "second");
}

#[test]
fn parallel_calls_keep_their_own_agent_and_folder() {
    let repo = Sandbox::new().repo("r");
    let mut server = serve(&repo, "claude-code", &[]);
    let callers = [("one", repo.sandbox.repo("x")), ("two", repo.sandbox.repo("y"))];
    for (id, place) in &callers {
        let call = json!({"tool_name": "mcp__worktally__git_checkpoint_capture", "tool_use_id": id});
        Agent::claude(place, id).subagent(id).send("PreToolUse", call);
    }
    for (id, place) in &callers {
        server.meta = json!({"claudecode/toolUseId": id});
        assert_eq!(server.call("git_checkpoint_capture", json!({}))["root"], json!(place.path));
        assert_eq!(each(&Agent::claude(place, id).checkpoints(place), "agent"), [*id]);
    }
}

#[test]
fn hooks_take_the_flags_of_their_clients_server() {
    let repo = Sandbox::new().repo("r");
    let _server =
        serve(&repo, "claude-code", &["--session", "child", "--parent-session", "boss", "--agent", "tester"]);
    let agent = Agent::claude(&repo, "the-clients-own-id");
    agent.prompt();
    agent.report("gh pr create --fill", PR_URL);
    assert_eq!(each(&Agent::claude(&repo, "child").ledger()["prs"], "url"), [PR_URL]);
    assert_eq!(Agent::claude(&repo, "boss").ledger()["prs"][0]["agents"], json!(["tester"]));
}
