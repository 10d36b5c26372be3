//! A checkpoint's commit message: a subject, one line of JSON, then its coverage if that changed.

use bstr::{BString, ByteSlice};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::{CheckpointId, Snapshot};
use crate::error::{Code, Error, Result};
use crate::git::objects::{Oid, Store};
use crate::ledger::SessionId;
use crate::text;

/// A checkpoint as replies show it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Checkpoint {
    #[schemars(with = "String")]
    pub id: CheckpointId,
    pub commit: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    #[schemars(with = "String")]
    pub thread: SessionId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    /// The checkpoint at which a turn began.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub began: Option<CheckpointId>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub globs: Vec<String>,
}

/// The start of a turn. Its checkpoint is older than `at` if nothing had changed since.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Began {
    pub id: CheckpointId,
    pub at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Note {
    pub id: CheckpointId,
    pub at: Timestamp,
    pub thread: SessionId,
    /// How many turns, steps and safety checkpoints the chain has, this one included.
    pub counts: [u32; 3],
    pub label: Option<String>,
    pub head: Option<String>,
    pub branch: Option<String>,
    pub agent: Option<String>,
    pub tool_call_id: Option<String>,
    pub globs: Vec<String>,
    pub began: Option<Began>,
    /// Other agents whose turns were under way.
    pub alongside: Vec<String>,
    /// The checkpoint that this one's changes count from.
    pub before: Option<Oid>,
    /// The digest of the coverage, and the earlier commit that spells it out, if this one does not.
    pub coverage: String,
    pub coverage_in: Option<Oid>,
    /// Paths, escaped, that the revert after this checkpoint created and that may count as ignored.
    pub created: Vec<String>,
}

/// A checkpoint as its commit holds it.
#[derive(Clone, Debug)]
pub struct Stored {
    pub(super) commit: Oid,
    pub(super) tree: Oid,
    pub(super) parent: Option<Oid>,
    pub(super) note: Note,
}

impl Note {
    pub fn message(&self, coverage: &Coverage) -> BString {
        let label = self.label.as_ref().map(|label| format!(": {}", text::one_line(label, 60)));
        let json = serde_json::to_string(self).unwrap_or_default();
        let coverage = if self.coverage_in.is_none() { coverage.to_string() } else { String::new() };
        format!("{}{}\n\n{json}\n{coverage}", self.id, label.unwrap_or_default()).into()
    }
}

impl Stored {
    /// `None` for a commit that is no checkpoint.
    pub(super) fn find(store: &Store, oid: Oid) -> Result<Option<Self>> {
        let commit = store.commit(oid)?;
        let note = commit.message.lines().nth(2).and_then(|json| serde_json::from_slice(json).ok());
        Ok(note.map(|note| Self { commit: oid, tree: commit.tree, parent: commit.parent, note }))
    }

    pub(super) fn read(store: &Store, oid: Oid) -> Result<Self> {
        Self::find(store, oid)?.ok_or_else(|| {
            let hint = "delete the ref under refs/worktally/ that leads to it, or use another thread";
            Error::new(Code::GitFailed, format!("the commit {oid} is not a checkpoint"), hint)
        })
    }

    pub(super) fn coverage(&self, store: &Store) -> Result<Coverage> {
        let message = store.commit(self.note.coverage_in.unwrap_or(self.commit))?.message;
        Ok(Coverage::parse(&message.to_str_lossy()))
    }

    pub(super) fn snapshot(&self, store: &Store) -> Result<Snapshot> {
        Ok(Snapshot {
            tree: Some(self.tree),
            coverage: self.coverage(store)?.into(),
            head: crate::git::Head { commit: self.note.head.clone(), branch: self.note.branch.clone() },
        })
    }

    /// Its place in the chain.
    pub(super) fn position(&self) -> u32 {
        self.note.counts.iter().sum()
    }

    /// The commit that its changes count from: for the first of a chain, HEAD at the time.
    pub fn before(&self) -> Option<String> {
        self.note.before.map(String::from).or_else(|| self.note.head.clone())
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let Note { id, at, thread, label, head, branch, agent, tool_call_id, globs, began, .. } =
            self.note.clone();
        let (commit, began) = (self.commit.to_string(), began.map(|began| began.id));
        Checkpoint { id, commit, at, thread, label, head, branch, agent, tool_call_id, began, globs }
    }
}
