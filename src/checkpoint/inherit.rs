//! After `git init` in a folder that had checkpoints, its chains go on in the new repository.
//!
//! The private repository stays as it is, in case the new one is deleted again.

use super::WorkTree;
use super::chain::{self, Chain};
use super::work_tree::private;
use crate::error::Result;
use crate::git::objects::Store;
use crate::ledger::SessionId;

impl WorkTree {
    /// The thread's chain, for a caller that holds the lock.
    pub(super) fn chain_to_write(&self, thread: &SessionId) -> Result<Chain<'_>> {
        let chain = self.chain(thread)?;
        let earlier = || private(&self.home, self.root()).repository;
        let is_main = !self.checkout.is_private() && !self.checkout.repository.is_linked_worktree();
        if chain.tip.is_some() || !is_main || !earlier().git_dir.is_dir() {
            return Ok(chain);
        }
        // A sha256 repository cannot take them, and must still get checkpoints of its own.
        if let Err(error) = self.inherit(&Store::open(&earlier())) {
            tracing::warn!("the checkpoints from before `git init` stay behind: {}", error.message);
        }
        self.chain(thread)
    }

    fn inherit(&self, earlier: &Store) -> Result<()> {
        let missing = &chain::names(earlier)? - &chain::names(&self.store)?;
        if missing.is_empty() { Ok(()) } else { self.store.copy_references(earlier, &missing) }
    }
}
