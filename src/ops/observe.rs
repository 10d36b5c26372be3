//! Records the pull requests that a finished tool call touched.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::Call;
use crate::error::Result;
use crate::git::Repository;
use crate::github;
use crate::ledger::Entry;
use crate::observer::{self, Finished, Sighting};
use crate::pr_key::RepoKey;
use crate::system::files;

/// Each costs a few runs of git, and one script can name any number of folders.
const MOST_LOOKUPS: usize = 16;

/// A call that a client made by itself, starting in `start`.
pub fn hooked(call: &Call, start: &Path, finished: &Finished<'_>) -> Result<()> {
    let known = RefCell::new(HashMap::<PathBuf, Option<RepoKey>>::new());
    let base_repo = |folder: &Path| {
        let mut known = known.borrow_mut();
        let allowed = known.len() < MOST_LOOKUPS;
        let look_up = || {
            let folder = call.folder(Some(&files::resolve(start, folder))).ok()?;
            github::base_repository(&call.home, &Repository::find(&folder).ok()??).ok()
        };
        known.entry(folder.to_owned()).or_insert_with(|| allowed.then(look_up).flatten()).clone()
    };
    record(call, observer::observe(finished, &base_repo))
}

pub fn record(call: &Call, sightings: Vec<Sighting>) -> Result<()> {
    let entry = |sighting: Sighting| Entry::Pr(sighting.into_record(call.via(), Timestamp::now()).into());
    call.record(sightings.into_iter().map(entry).collect())
}
