//! The commands that a person types: listings, worktrees, checkpoints and the live views.

mod checkpoint;
mod listings;
mod live;
mod table;
mod worktree;

use clap::CommandFactory;
use serde::Serialize;

use super::identity::Identity;
use super::{Cli, output};
use crate::error::Result;
use crate::ledger::Scope;
use crate::ops::{Call, Tool, overview};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List worktrees, grouped by workspace
    #[command(after_help = "Examples:
  worktally worktrees
  worktally worktrees --all --json")]
    Worktrees(listings::Args),
    /// List pull requests as last seen, without asking GitHub
    #[command(after_help = "Examples:
  worktally prs
  worktally prs --session 7f3a9c2e")]
    Prs(listings::Args),
    /// Read the open pull requests from GitHub again, and list them
    #[command(after_help = "Examples:
  worktally refresh
  worktally refresh --all")]
    Refresh(listings::Args),
    Sessions(listings::Sessions),
    #[command(subcommand)]
    Worktree(worktree::Command),
    #[command(subcommand)]
    Checkpoint(checkpoint::Command),
    Tui(live::Tui),
    Dashboard(live::Dashboard),
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  source <(worktally completions bash)
  worktally completions zsh > ~/.zfunc/_worktally
  worktally completions fish > ~/.config/fish/completions/worktally.fish")]
    Completions {
        /// The shell that will load it
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// The flags that say which sessions a command covers.
#[derive(clap::Args)]
struct Coverage {
    /// Cover every session, in every repository
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    identity: Identity,
}

/// The flags of a command that is one tool.
#[derive(clap::Args)]
struct Answer {
    /// Print the tool's result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    identity: Identity,
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Worktrees(args) => args.worktrees(),
            Self::Prs(args) => args.prs(false),
            Self::Refresh(args) => args.prs(true),
            Self::Sessions(args) => args.run(),
            Self::Worktree(command) => command.run(),
            Self::Checkpoint(command) => command.run(),
            Self::Tui(args) => args.run(),
            Self::Dashboard(args) => args.run(),
            Self::Completions { shell } => {
                // The generator panics on a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "worktally", &mut script);
                output::write(&script)
            }
        }
    }
}

impl Coverage {
    fn resolve(&self) -> Result<(Call, Scope)> {
        let call = self.identity.call()?;
        let scope = overview::scope(&call, self.all)?;
        Ok((call, scope))
    }
}

impl Answer {
    /// Calls `tool`, and prints its result as JSON or through `show`.
    fn give<Input, Output: Serialize>(
        &self,
        doing: &'static str,
        tool: &Tool<Input, Output>,
        input: impl FnOnce(&Call) -> Result<Input>,
        show: impl FnOnce(Output) -> Result<()>,
    ) -> Result<()> {
        let result = output::working(doing, &self.identity.call()?, |call| tool.call(call, input(call)?))?;
        if self.json { output::json(&result) } else { show(result) }
    }
}
