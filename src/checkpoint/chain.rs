//! One thread's checkpoints in one work tree: a line of commits, each the child of the one before.
//!
//! Two refs hold it. `synced` is the newest turn or safety checkpoint, and all below it is on
//! disk. `steps` is the newest step. So a power cut can cost the steps since the last turn, but
//! never a turn.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::note::Note;
use super::{CheckpointId, Kind, Selector, Snapshot, Stored, WorkTree};
use crate::error::{Code, Error, Result};
use crate::git::objects::{Commit, Durability, Oid, Store};
use crate::ledger::SessionId;
use crate::ledger::checkpoint::CheckpointRecord;
use crate::text;

pub const PREFIX: &str = "refs/worktally/checkpoints";
pub const SYNCED: &str = "synced";
pub const STEPS: &str = "steps";

pub struct Chain<'a> {
    store: &'a Store,
    /// The refs' common start.
    name: String,
    synced: Option<Oid>,
    steps: Option<Oid>,
    pub tip: Option<Stored>,
}

impl WorkTree {
    pub(super) fn chain(&self, thread: &SessionId) -> Result<Chain<'_>> {
        Chain::load(&self.store, name(thread.as_str(), &self.id()))
    }

    pub(super) fn recorded_chain(&self, record: &CheckpointRecord) -> Result<Chain<'_>> {
        Chain::load(&self.store, name(&record.thread, &record.worktree))
    }

    /// The checkpoint with this commit, of any chain.
    pub(super) fn stored(&self, commit: &str) -> Result<Stored> {
        match Oid::from_hex(commit) {
            Some(oid) if self.store.has(oid)? => Stored::read(&self.store, oid),
            _ => Err(Error::new(
                Code::NotFound,
                format!("the checkpoint {commit} is no longer in this repository"),
                "use the branch's commits instead",
            )),
        }
    }

    /// The chains of all threads here.
    pub(super) fn chains(&self) -> Result<Vec<Chain<'_>>> {
        of_work_tree(&self.store, &self.id())
    }

    pub fn has_turn(&self, thread: &SessionId) -> Result<bool> {
        Ok(self.mended(|| self.chain(thread))?.next(Kind::Turn).number > 0)
    }
}

fn name(thread: &str, worktree: &str) -> String {
    format!("{PREFIX}/{}/{worktree}", URL_SAFE_NO_PAD.encode(thread))
}

pub fn of_work_tree<'a>(store: &'a Store, id: &str) -> Result<Vec<Chain<'a>>> {
    let ending = format!("/{id}");
    let names = names(store)?.into_iter().filter(|name| name.ends_with(&ending));
    names.map(|name| Chain::load(store, name)).collect()
}

/// The name of every chain in the repository.
pub fn names(store: &Store) -> Result<BTreeSet<String>> {
    let references = store.references(PREFIX)?;
    Ok(references.iter().filter_map(|(name, _)| Some(name.rsplit_once('/')?.0.to_owned())).collect())
}

impl<'a> Chain<'a> {
    pub fn load(store: &'a Store, name: String) -> Result<Self> {
        let synced = store.reference(&format!("{name}/{SYNCED}"))?;
        let steps = store.reference(&format!("{name}/{STEPS}"))?;
        let ends = synced
            .into_iter()
            .chain(steps)
            .map(|oid| Stored::read(store, oid))
            .collect::<Result<Vec<_>>>()?;
        Ok(Self { store, name, synced, steps, tip: ends.into_iter().max_by_key(Stored::position) })
    }

    /// Newest first, read as far as it is consumed.
    pub fn history(&self) -> impl Iterator<Item = Result<Stored>> + use<'a> {
        let store = self.store;
        let (mut tip, mut next) = (self.tip.clone(), None);
        std::iter::from_fn(move || {
            let stored = tip.take().map(Ok).or_else(|| next.take().map(|oid| Stored::read(store, oid)))?;
            next = stored.as_ref().ok().and_then(|stored| stored.parent);
            Some(stored)
        })
    }

    pub fn find(&self, selector: Selector) -> Result<Option<Stored>> {
        let is_wanted = |stored: &Stored| match selector {
            Selector::Latest => stored.note.id.kind != Kind::Safety,
            Selector::Id(id) => stored.note.id == id,
        };
        match selector {
            Selector::Id(id) if id.number >= self.next(id.kind).number => Ok(None),
            _ => self.history().find(|stored| stored.as_ref().map_or(true, is_wanted)).transpose(),
        }
    }

    /// The refusal for a name that leads nowhere, with the ids that do.
    pub fn unknown(&self, typed: &str) -> Error {
        let range = |kind: Kind| {
            let id = |number| CheckpointId { kind, number };
            match self.next(kind).number.checked_sub(1)? {
                0 => Some(id(0).to_string()),
                1 => Some(format!("{}, {}", id(0), id(1))),
                last => Some(format!("{} to {}", id(0), id(last))),
            }
        };
        let hint = match text::list(Kind::ALL.into_iter().filter_map(range), usize::MAX) {
            ids if ids.is_empty() => {
                "this thread has no checkpoints in this work tree; check `cwd`, or find \
                 the `thread` with git_checkpoint_list and `all_threads`"
                    .to_owned()
            }
            ids => format!("this thread has {ids}"),
        };
        Error::new(Code::NotFound, format!("there is no checkpoint {:?}", text::shorten(typed, 80)), hint)
    }

    pub fn next(&self, kind: Kind) -> CheckpointId {
        CheckpointId { kind, number: self.counts()[kind as usize] }
    }

    pub fn counts(&self) -> [u32; 3] {
        self.tip.as_ref().map(|tip| tip.note.counts).unwrap_or_default()
    }

    /// Objects, then the ref. The caller has held the work tree's lock since it loaded the chain.
    pub fn append(&self, files: &Snapshot, mut note: Note) -> Result<Stored> {
        let tree = self.store.edit(files.tree, &[])?;
        files.link_lfs(self.store, self.tip.as_ref().map(|tip| tip.tree), tree)?;
        let same = self.tip.as_ref().filter(|tip| tip.note.coverage == note.coverage);
        note.coverage_in = same.map(|tip| tip.note.coverage_in.unwrap_or(tip.commit));
        let parent = self.tip.as_ref().map(|tip| tip.commit);
        let commit = self
            .store
            .write_commit(&Commit { tree, parent, message: note.message(&files.coverage) }, note.at)?;
        let stored = Stored { commit, tree, parent, note };
        if stored.note.id.kind == Kind::Step {
            self.store.swap(&format!("{}/{STEPS}", self.name), self.steps, commit, Durability::Buffered)?;
        } else {
            self.store.sync(self.unsynced(&stored)?)?;
            self.store.swap(&format!("{}/{SYNCED}", self.name), self.synced, commit, Durability::Synced)?;
        }
        Ok(stored)
    }

    pub fn references(&self) -> impl Iterator<Item = (String, Oid)> {
        let ends = [(STEPS, self.steps), (SYNCED, self.synced)];
        ends.into_iter().filter_map(|(end, oid)| Some((format!("{}/{end}", self.name), oid?)))
    }

    /// Deletes the refs, unless they have moved since the chain was loaded.
    pub fn delete(&self) -> Result<()> {
        self.references().try_for_each(|(name, oid)| self.store.delete_reference(&name, oid))
    }

    /// The objects of `newest`, and of the steps since the last synced checkpoint.
    fn unsynced(&self, newest: &Stored) -> Result<BTreeSet<Oid>> {
        let (mut objects, mut child) = (BTreeSet::new(), newest.clone());
        for parent in self.history() {
            let parent = parent?;
            objects.insert(child.commit);
            objects.extend(self.store.additions(Some(parent.tree), child.tree)?);
            if Some(parent.commit) == self.synced {
                return Ok(objects);
            }
            child = parent;
        }
        // HEAD may have been rewritten and pruned since the first step.
        let committed =
            Snapshot::of_commit(self.store, child.note.head.as_deref()).ok().and_then(|head| head.tree);
        objects.insert(child.commit);
        objects.extend(self.store.additions(committed, child.tree)?);
        Ok(objects)
    }
}
