//! The ledger's note of a checkpoint. The checkpoint itself is a commit in its repository.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointRecord {
    pub repo: PathBuf,
    pub root: PathBuf,
    pub thread: String,
    pub id: String,
    pub commit: String,
}
