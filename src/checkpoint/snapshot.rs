//! A work tree's files at one moment, whether or not a checkpoint holds them.

use std::sync::Arc;

use super::coverage::Coverage;
use super::{Reason, Skipped};
use crate::error::Result;
use crate::git::Head;
use crate::git::objects::{Change, Oid, Store};

#[derive(Clone, Debug)]
pub struct Snapshot {
    /// `None` for no files at all, as before a first commit.
    pub(super) tree: Option<Oid>,
    pub(super) coverage: Arc<Coverage>,
    pub head: Head,
}

impl Snapshot {
    /// The files of an ordinary commit. It is no work tree's state, so it has no branch.
    pub(super) fn of_commit(store: &Store, commit: Option<&str>) -> Result<Self> {
        let tree = commit.and_then(Oid::from_hex).map(|commit| store.commit(commit)).transpose()?;
        Ok(Self {
            tree: tree.map(|commit| commit.tree),
            coverage: Arc::default(),
            head: Head { commit: None, branch: None },
        })
    }

    pub fn skipped(&self) -> Vec<Skipped> {
        self.coverage.skipped().map(Skipped::from).collect()
    }

    /// What changed from here to `later`. A file that one side could not see has not changed.
    pub(super) fn changes(&self, store: &Store, later: &Self) -> Result<Vec<Change>> {
        let mut changes = store.compare(self.tree, later.tree)?;
        changes.retain(|change| {
            let reason = later.coverage.omits(&change.path).or_else(|| self.coverage.skips(&change.path));
            reason.is_none_or(|reason| reason == Reason::Submodule)
        });
        Ok(changes)
    }
}
