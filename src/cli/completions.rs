//! `worktally completions`.

use clap::CommandFactory;

use super::{Cli, output};
use crate::error::Result;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(worktally completions bash)
  source <(worktally completions zsh)
  worktally completions fish | source")]
pub struct Args {
    /// The shell that will load it
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        // The generator would offer hidden commands too.
        let all = Cli::command();
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
        let mut cli = clap::Command::new("worktally").version(env!("CARGO_PKG_VERSION")).subcommands(shown);
        // The generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "worktally", &mut script);
        output::write(&script)
    }
}
