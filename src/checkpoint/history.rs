//! Lists checkpoints, newest first across any number of chains, each with the files that it changed.

use std::collections::BTreeMap;

use bstr::BString;
use jiff::Timestamp;

use super::chain::Chain;
use super::{Paths, Stored, WorkTree};
use crate::error::Result;
use crate::git::objects::Revision;
use crate::ledger::SessionId;
use crate::ledger::checkpoint::CheckpointRecord;
use crate::settings::Home;

pub struct Changed {
    pub stored: Stored,
    pub files: Vec<BString>,
}

impl WorkTree {
    /// The newest `most` checkpoints of a thread, or of all, that changed something in `paths`.
    pub fn history(&self, thread: Option<&SessionId>, paths: &Paths, most: usize) -> Result<Vec<Changed>> {
        let chains = match thread {
            Some(thread) => vec![self.chain(thread)?],
            None => self.chains()?,
        };
        let is_wanted =
            |found: &Changed| paths.is_everything() || found.files.iter().any(|path| paths.includes(path));
        newest_first(&chains)
            .map(|(_, stored)| self.changed(stored?))
            .filter(|found| found.as_ref().map_or(true, is_wanted))
            .take(most)
            .collect()
    }

    pub fn revisions(&self, path: &[u8]) -> Result<Vec<Revision>> {
        self.store.revisions(path)
    }

    fn changed(&self, stored: Stored) -> Result<Changed> {
        let files = self.own_changes(&stored)?.1.into_iter().map(|change| change.path).collect();
        Ok(Changed { stored, files })
    }
}

/// The newest `most` checkpoints of the chains that `records` belong to, each with a record of its
/// chain. What cannot be read, as when a repository is gone, is left out.
pub fn recorded<'a>(
    home: &Home,
    records: &'a [CheckpointRecord],
    most: usize,
) -> Vec<(&'a CheckpointRecord, Changed)> {
    let records: BTreeMap<_, _> =
        records.iter().map(|record| ((&record.root, &record.thread), record)).collect();
    let mut repositories = BTreeMap::new();
    for record in records.values() {
        repositories.entry(&record.repo).or_insert_with(|| WorkTree::recorded(home, record).ok());
    }
    let (owners, chains): (Vec<_>, Vec<_>) = records
        .into_values()
        .filter_map(|record| {
            let work_tree = repositories[&record.repo].as_ref()?;
            Some(((record, work_tree), work_tree.recorded_chain(record).ok()?))
        })
        .unzip();
    let readable = newest_first(&chains).filter_map(|(chain, stored)| {
        let (record, work_tree) = owners[chain];
        Some((record, work_tree.changed(stored.ok()?).ok()?))
    });
    readable.take(most).collect()
}

/// Each with the position of its chain. Commits are read only as far as they are consumed.
fn newest_first(chains: &[Chain<'_>]) -> impl Iterator<Item = (usize, Result<Stored>)> {
    let mut histories: Vec<_> = chains.iter().map(|chain| chain.history().peekable()).collect();
    std::iter::from_fn(move || {
        let times = histories.iter_mut().enumerate().filter_map(|(chain, history)| {
            Some((history.peek()?.as_ref().map_or(Timestamp::MAX, |stored| stored.note.at), chain))
        });
        let (_, chain) = times.max()?;
        Some((chain, histories[chain].next()?))
    })
}
