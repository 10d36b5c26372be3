//! The command line: parses, calls an operation, prints. Exit codes are 0, 1 for a refusal or
//! failure, and 2 for wrong usage.

mod call;
mod clients;
mod identity;
mod output;
mod serve;
mod storage;
mod views;
mod worktree_setup;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::error::Result;

/// Worktrees, checkpoints and pull requests for coding agents, with a ledger that loses nothing
#[derive(Parser)]
#[command(name = "worktally", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Args),
    Call(call::Args),
    #[command(flatten)]
    Views(views::Command),
    #[command(flatten)]
    Clients(clients::Command),
    #[command(flatten)]
    WorktreeSetup(worktree_setup::Command),
    #[command(flatten)]
    Storage(storage::Command),
}

/// Runs the `worktally` command with this process's arguments.
pub fn run() -> ExitCode {
    let command = Cli::parse().command;
    output::log_to_stderr();
    match command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            output::report(&error);
            ExitCode::FAILURE
        }
    }
}

impl Command {
    fn run(self) -> Result<()> {
        match self {
            Self::Serve(args) => args.run(),
            Self::Call(args) => args.run(),
            Self::Views(command) => command.run(),
            Self::Clients(command) => command.run(),
            Self::WorktreeSetup(command) => command.run(),
            Self::Storage(command) => command.run(),
        }
    }
}
