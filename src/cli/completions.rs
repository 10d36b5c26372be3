//! `worktally completions`.

use clap::CommandFactory;

use super::{Cli, output};
use crate::error::Result;

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(worktally completions bash)
  worktally completions zsh > ~/.zfunc/_worktally
  worktally completions fish > ~/.config/fish/completions/worktally.fish")]
pub struct Args {
    /// The shell that will load it
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        // The generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "worktally", &mut script);
        output::write(&script)
    }
}
