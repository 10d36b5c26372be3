//! The ledger's note of a checkpoint. The checkpoint itself is a commit in its repository.
//!
//! Of steps, only one that starts a chain is noted.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointRecord {
    pub repo: PathBuf,
    pub root: PathBuf,
    pub thread: String,
    /// The work tree's id in the names of the refs.
    #[serde(default)]
    pub worktree: String,
    pub id: String,
    pub commit: String,
}
