//! `release_pr_find`: waits for release-please to open its pull request.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ledger::pr::Pr;
use crate::ops::pr::place::{self, Place};
use crate::ops::pr::reader;
use crate::ops::{Call, Effect, Reach, Tool};

pub const TOOL: Tool<Input, Output> = Tool {
    name: "release_pr_find",
    description: "Wait for an open release-please PR.",
    effect: Effect::Reads,
    reach: Reach::GitHub,
    more: "call git_pr_status",
    run,
};

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// Folder or owner/repo
    pub repo: Option<String>,
    /// Seconds (120)
    pub timeout: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pr: Option<Pr>,
    pub timed_out: bool,
}

fn run(call: &Call, input: Input) -> Result<Output> {
    let place = Place::open(call, input.repo.as_deref(), place::time_limit(call, input.timeout, 120)?)?;
    let (github, repo) = (&place.github, place.repo()?);
    let mut pr = None;
    let found = github.clock.poll(super::PAUSES, &*call.progress, || {
        let Some(key) = github.release_pr(&repo)? else { return Ok(Some("no release PR yet".to_owned())) };
        pr = Some(reader::keep_reading(call, &place, &key, &github.read_pr(&key)?)?);
        Ok(None)
    })?;
    Ok(Output { pr, timed_out: !found })
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pr {
            Some(pr) => write!(f, "{pr}\n{}", pr.url),
            None => write!(f, "Timed out: no release PR is open. Call again to keep waiting."),
        }
    }
}
