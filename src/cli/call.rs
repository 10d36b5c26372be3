//! `worktally call`.

use std::sync::Arc;

use super::identity::Identity;
use super::output;
use crate::error::{Error, Result};
use crate::ops::Call;
use crate::ops::catalogue::Catalogue;
use crate::system::process;

/// Run any MCP tool and print its result as JSON
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  worktally call git_ledger
  worktally call git_worktree_create '{"branch": "fix/login"}'"#)]
pub struct Args {
    /// The tool's name
    tool: String,
    /// Its arguments, as a JSON object
    #[arg(default_value = "{}")]
    json: String,
    #[command(flatten)]
    identity: Identity,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let tool = Catalogue::all().find(&self.tool)?;
        let arguments = serde_json::from_str(self.json.trim_start_matches('\u{feff}')).map_err(|cause| {
            let hint = r#"write them in single quotes, like '{"branch": "fix/login"}'"#;
            Error::invalid(format!("the arguments are not a JSON object: {cause}"), hint)
        })?;
        process::end_all_on_signal();
        let call = Call { progress: Arc::new(|line| output::note(line)), ..self.identity.call()? };
        output::json(&tool.call_with_json(&call, arguments)?.structured)
    }
}
