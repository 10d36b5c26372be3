//! `worktally serve`.

use super::identity::Identity;
use crate::checkpoint;
use crate::error::Result;
use crate::mcp::{self, Service};
use crate::ops::catalogue::Catalogue;
use crate::settings::Home;

/// Run the MCP server on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "Examples:
  worktally serve
  worktally serve --toolsets ledger,checkpoint
  worktally serve -- github-mcp-server stdio")]
pub struct Args {
    #[command(flatten)]
    identity: Identity,
    /// Comma-separated: ledger, worktree, pr, checkpoint, repo, ci, release; or all, or none
    #[arg(long, value_name = "LIST", default_value = "all", value_parser = Catalogue::of_toolsets)]
    toolsets: Catalogue,
    /// Offer only tools that change nothing but the ledger
    #[arg(long)]
    read_only: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        if !self.read_only {
            checkpoint::watch::enable(&home);
        }
        let service = Service::new(home, self.identity.launch()?, self.toolsets, self.read_only);
        mcp::serve(service, |_, own| own)
    }
}
