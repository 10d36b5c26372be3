//! Records the pull requests that a finished tool call touched.

use jiff::Timestamp;
use serde_json::Value;

use super::Call;
use crate::error::Result;
use crate::ledger::Entry;
use crate::observer::{self, Finished, Sighting, Tool};

/// A call that went through the proxy, whose upstream counts as a GitHub server on `host`.
pub fn proxied(call: &Call, host: &str, input: &Value, output: &str, is_error: bool) -> Result<()> {
    let finished = Finished { tool: Tool::GitHub { host, name: &call.tool }, input, output, is_error };
    record(call, observer::observe(&finished, &|_| None))
}

fn record(call: &Call, sightings: Vec<Sighting>) -> Result<()> {
    let entry = |sighting: Sighting| Entry::Pr(sighting.into_record(call.via(), Timestamp::now()).into());
    call.record(sightings.into_iter().map(entry).collect())
}
