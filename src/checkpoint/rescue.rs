//! Saves a worktree that is about to be removed, and lays saved files over a fresh checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bstr::BString;

use super::merge::Merge;
use super::paths::lineage;
use super::revert::{Guards, Plan};
use super::{Capture, CheckpointId, Kind, Reason, Selector, Skipped, Snapshot, WorkTree, chain};
use crate::error::{Code, IoContext, Result};
use crate::git::Repository;
use crate::git::objects::{Commit, Durability, Oid, Store};
use crate::session::Session;
use crate::system::{Cancel, Lock, files};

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
        now.keep_lfs(&self.store, tree)?;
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
            left_out: now.left_out().map(Path::to_owned).collect(),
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
        let mut skipped = self.merge_in(&base, saved, cancel)?;
        skipped.extend(saved.coverage.skipped().map(|(path, reason)| (path.clone(), reason)));
        // A committed file that was ignored since is here as it was committed.
        let is_outdated =
            |(path, _): &(&BString, _)| self.store.find(base.tree, path).is_ok_and(|found| found.is_some());
        let outdated = saved.coverage.omitted.iter().filter(is_outdated);
        skipped.extend(outdated.map(|(path, &reason)| (path.clone(), reason)));
        self.narrow_permissions(saved)?;
        Ok(skipped.into_iter().map(Skipped::from).collect())
    }

    fn merge_in(
        &self,
        base: &Snapshot,
        saved: &Snapshot,
        cancel: &Cancel,
    ) -> Result<BTreeMap<BString, Reason>> {
        let changes = base.changes(&self.store, saved)?;
        if changes.is_empty() {
            return Ok(BTreeMap::new());
        }
        let now = self.snapshot(cancel)?;
        let checked_out = Snapshot::of_commit(&self.store, now.head.commit.as_deref())?;
        let merge =
            Merge { work_tree: self, base, theirs: saved, now: &now, checked_out: Some(&checked_out) };
        let wanted = merge.run(changes, cancel).map_err(|error| match error.code {
            Code::Conflict => error.with_hint("start from the commit that those changes were made on"),
            _ => error,
        })?;
        let guards = Guards { fills_sparse: true, ..Guards::default() };
        let mut plan = Plan::new(self, wanted, &now, saved, &guards)?;
        plan.carry_out(self, saved, self.root(), cancel)?;
        Ok(plan.skipped)
    }

    /// A checkout knows nothing of private files and folders.
    fn narrow_permissions(&self, saved: &Snapshot) -> Result<()> {
        for (path, &bits) in &saved.coverage.permissions {
            let is_real = lineage(path).all(|above| !self.checkout.on_disk(above).is_symlink());
            let path = self.checkout.on_disk(path);
            if let (true, Ok(found)) = (is_real, path.metadata()) {
                let narrowed = found.permissions().mode() & (bits | 0o7700);
                std::fs::set_permissions(&path, PermissionsExt::from_mode(narrowed))
                    .cannot("protect", &path)?;
            }
        }
        Ok(())
    }
}

/// For a worktree whose folder is lost: keeps its newest checkpoint from `gc`, and gives that commit.
pub fn rescue_last(repository: &Repository, root: &Path) -> Result<Option<String>> {
    let (store, id) = (Store::open(repository), files::path_digest(root));
    let mut newest = Vec::new();
    for chain in chain::of_work_tree(&store, &id)? {
        newest.extend(chain.find(Selector::Latest)?);
    }
    let Some(last) = newest.into_iter().max_by_key(|stored| stored.note.at) else { return Ok(None) };
    let name = format!("{PREFIX}/{id}/{}/files", last.commit);
    store.swap(&name, store.reference(&name)?, last.commit, Durability::Synced)?;
    Ok(Some(last.commit.to_string()))
}
