//! Saves a worktree that is about to be removed, and lays saved files over a fresh checkout.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::merge::Merge;
use super::revert::{Guards, Plan};
use super::{Capture, CheckpointId, Kind, Skipped, Snapshot, WorkTree};
use crate::error::{Code, Result};
use crate::git::files::as_path;
use crate::git::objects::{Commit, Durability, Oid};
use crate::session::Session;
use crate::system::{Cancel, Lock};

/// Holds `<worktree id>/<commit>/{files,staged}`. `staged` is a child of HEAD, and so holds that too.
pub(super) const PREFIX: &str = "refs/worktally/removed";

#[derive(Clone, Debug)]
pub struct Rescue {
    pub id: CheckpointId,
    pub commit: String,
    /// A commit of the staged tree.
    pub staged: String,
    /// Every ignored or skipped file or folder, from the top.
    pub left_out: Vec<PathBuf>,
}

impl WorkTree {
    /// Saves the files, HEAD and the staged tree under refs that outlast their thread.
    pub fn rescue(&self, _lock: &Lock, session: &Session, cancel: &Cancel) -> Result<Rescue> {
        let capture =
            Capture { kind: Kind::Safety, label: Some("before removal".into()), ..Capture::default() };
        let (now, saved) = self.mended(|| {
            let now = self.snapshot(cancel)?;
            let saved = self.save(session, &capture, &now, Vec::new())?;
            Ok((now, saved))
        })?;
        let index = self.index();
        let entries: Vec<_> =
            index.below(b"").iter().map(|tracked| (tracked.path.as_slice(), Some(tracked.entry))).collect();
        let tree = self.store.edit(None, &entries)?;
        let parent = now.head.commit.as_ref().and_then(Oid::from_hex);
        let staged = self.store.write_commit(
            &Commit { tree, parent, message: "staged before removal\n".into() },
            saved.note.at,
        )?;
        let committed = Snapshot::of_commit(&self.store, now.head.commit.as_deref())?.tree;
        self.store
            .sync(BTreeSet::from_iter(self.store.additions(committed, tree)?.into_iter().chain([staged])))?;
        for (name, commit) in [("staged", staged), ("files", saved.commit)] {
            self.store.swap(
                &format!("{PREFIX}/{}/{}/{name}", self.id(), saved.commit),
                None,
                commit,
                Durability::Synced,
            )?;
        }
        self.forget();
        Ok(Rescue {
            id: saved.note.id,
            commit: saved.commit.to_string(),
            staged: staged.to_string(),
            left_out: now.coverage.omitted.keys().map(|path| as_path(path).to_owned()).collect(),
        })
    }

    /// The files of the checkpoint with this commit.
    pub fn saved(&self, commit: &str) -> Result<Snapshot> {
        self.stored(commit)?.snapshot(&self.store)
    }

    /// Merges what `saved` had not committed into this fresh checkout, or refuses with nothing written.
    /// Returns what could not come along.
    pub fn lay_over(&self, _lock: &Lock, saved: &Snapshot, cancel: &Cancel) -> Result<Vec<Skipped>> {
        let base = Snapshot::of_commit(&self.store, saved.head.commit.as_deref())?;
        let changes = base.changes(&self.store, saved)?;
        if changes.is_empty() {
            return Ok(saved.skipped());
        }
        let now = self.snapshot(cancel)?;
        let checked_out = Snapshot::of_commit(&self.store, now.head.commit.as_deref())?;
        let merge =
            Merge { work_tree: self, base: &base, theirs: saved, now: &now, checked_out: Some(&checked_out) };
        let wanted = merge.run(changes, cancel).map_err(|error| match error.code {
            Code::Conflict => error.with_hint("start from the commit that those changes were made on"),
            _ => error,
        })?;
        let guards = Guards { fills_sparse: true, ..Guards::default() };
        let mut plan = Plan::new(self, wanted, &now, saved, &guards)?;
        plan.carry_out(self, saved, self.root(), cancel)?;
        plan.skipped.extend(saved.coverage.skipped().map(|(path, reason)| (path.clone(), reason)));
        Ok(plan.skipped.into_iter().map(Skipped::from).collect())
    }
}
