//! What the commands that are one tool each have in common.

use serde::Serialize;

use super::identity::Identity;
use super::output;
use crate::error::Result;
use crate::ops::{Call, Tool};

#[derive(clap::Args)]
pub struct Answer {
    /// Print the tool's result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    identity: Identity,
}

impl Answer {
    /// Calls `tool`, and prints its result as JSON or through `show`.
    pub fn give<Input, Output: Serialize>(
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
