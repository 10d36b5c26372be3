//! After `git init` in a folder that had checkpoints, its chains go on in the new repository.
//!
//! The private repository stays as it is, in case the new one is deleted again.

use jiff::Timestamp;

use super::WorkTree;
use super::chain::{self, Chain};
use super::work_tree::private;
use crate::error::{IoContext, Result};
use crate::git::Repository;
use crate::git::objects::{Oid, Store};
use crate::ledger::checkpoint::CheckpointRecord;
use crate::system::files;

/// In the git directory, so that refs which the user deletes stay deleted.
const DONE: &str = "worktally-inherited";

/// The repository that a folder with a private one has since become, if it has this checkpoint.
pub(super) fn heir(record: &CheckpointRecord) -> Option<Repository> {
    // Most such folders never become one, and need no run of git.
    record.root.join(".git").symlink_metadata().ok()?;
    let repository = Repository::open(&record.root).ok()?;
    Store::open(&repository).has(Oid::from_hex(&record.commit)?).ok()?.then_some(repository)
}

impl WorkTree {
    pub(super) fn inherit(&self) -> Result<()> {
        let (repository, earlier) = (&self.checkout.repository, private(&self.home, self.root()).repository);
        let done = repository.git_dir.join(DONE);
        if self.checkout.is_private() || repository.is_linked_worktree() {
            return Ok(());
        }
        if !earlier.git_dir.is_dir() || done.exists() {
            return Ok(());
        }
        let _lock = self.home.lock("inherit", self.root())?;
        let born = self.root().metadata().and_then(|folder| folder.created()).cannot("date", self.root())?;
        let (born, earlier) = (Timestamp::try_from(born).unwrap_or(Timestamp::MAX), Store::open(&earlier));
        let mut references = Vec::new();
        for name in &chain::names(&earlier)? - &chain::names(&self.store)? {
            let chain = Chain::load(&earlier, name)?;
            // An older one is of another folder at this path, whose files must not enter this project.
            if chain.tip.as_ref().is_some_and(|tip| tip.note.at >= born) {
                references.extend(chain.references());
            }
        }
        if !references.is_empty() {
            self.store.copy_references(&earlier, &references)?;
        }
        files::open_append(&done).map(drop)
    }
}
