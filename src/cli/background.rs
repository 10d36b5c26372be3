//! The hidden jobs that outlive a call.

use std::path::PathBuf;

use crate::error::Result;
use crate::settings::Home;
use crate::worktree::{background, setup, trash};

#[derive(clap::Subcommand)]
pub enum Job {
    Sweep,
    Refresh {
        root: PathBuf,
    },
    Setup {
        root: PathBuf,
        #[arg(last = true)]
        argv: Vec<String>,
    },
}

impl Job {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        // Out of reach of the terminal, and of whoever ends the caller's process group.
        let _ = rustix::process::setsid();
        match self {
            Self::Sweep => trash::sweep(&home),
            Self::Refresh { root } => background::refresh(&root)?,
            Self::Setup { root, argv } => setup::run(&home, &root, &argv)?,
        }
        Ok(())
    }
}
