//! Records the pull requests that a finished tool call touched.

use jiff::Timestamp;

use super::Call;
use crate::error::Result;
use crate::ledger::Entry;
use crate::observer::Sighting;

pub fn record(call: &Call, sightings: Vec<Sighting>) -> Result<()> {
    let entry = |sighting: Sighting| Entry::Pr(sighting.into_record(call.via(), Timestamp::now()).into());
    call.record(sightings.into_iter().map(entry).collect())
}
