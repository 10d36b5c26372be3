//! Starting the server, and passing a call through it.

use std::process::Command;
use std::time::Duration;

use crate::measure::{Target, call, interleave, peer, report, report_in, time, usage};
use crate::support::{Client, Repo, Sandbox, Server, Value, json};

pub fn run() {
    let repo = Sandbox::new().repo("r");
    // The hardest case: an upstream that answers in a fraction of a millisecond.
    let quick = [env!("CARGO_BIN_EXE_worktally"), "serve", "--session", "upstream"];
    proxied(&repo, "another worktally", &quick, "git_ledger", json!({}));
    let Some(peer) = peer("mcp-server-git") else { return };
    proxied(
        &repo,
        "mcp-server-git",
        &[&peer.to_string_lossy()],
        "git_status",
        json!({"repo_path": repo.path}),
    );

    let (mut our_memory, mut their_memory) = (0.0, 0.0);
    let mut ours = || start(repo.sandbox.worktally(&repo.path, &["serve"]), &mut our_memory);
    let mut theirs = || start(repo.sandbox.command(&peer, &repo.path), &mut their_memory);
    let times = interleave(11, [&mut ours, &mut theirs]);
    report("Start until the tool list", "mcp-server-git", times, Target::Faster(30.0));
    report_in("MB", "Idle memory", "mcp-server-git", [our_memory, their_memory], Target::Within(0.33));
}

fn start(command: Command, memory: &mut f64) -> Duration {
    let mut server = None;
    let elapsed =
        time(|| assert!(!server.insert(Server::start(command, Client::default())).tools().is_empty()));
    std::thread::sleep(Duration::from_millis(200));
    *memory = server.as_ref().map_or(0.0, |server| usage(server).0);
    elapsed
}

fn proxied(repo: &Repo, name: &str, upstream: &[&str], tool: &str, arguments: Value) {
    let mut through = repo.serve_with(&[&["--toolsets", "none", "--"], upstream].concat());
    let mut command = repo.sandbox.command(upstream[0], &repo.path);
    command.args(&upstream[1..]);
    let mut direct = Server::start(command, Client::default());
    let mut ours = || call(&mut through, tool, arguments.clone()).0;
    let times = interleave(501, [&mut ours, &mut || call(&mut direct, tool, arguments.clone()).0]);
    report(&format!("A proxied call to {name}"), "the same call, direct", times, Target::Within(2.0));
}
