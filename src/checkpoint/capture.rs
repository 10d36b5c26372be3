//! Takes a checkpoint: lock, scan, objects, ref, ledger line, in that order.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::chain::Chain;
use super::note::Note;
use super::scan::Depth;
use super::{Began, Checkpoint, Globs, Kind, Selector, Snapshot, Stored, WorkTree};
use crate::error::Result;

use crate::ledger::checkpoint::{CheckpointRecord, announce_step};
use crate::ledger::{Entry, SessionId};
use crate::session::Session;
use crate::settings::{Auto, Home};
use crate::system::Cancel;
use crate::text;

const LONGEST_LABEL: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Capture {
    pub kind: Kind,
    /// By default the session.
    pub thread: Option<SessionId>,
    pub label: Option<String>,
    /// For steps only.
    pub globs: Globs,
    pub began: Option<Began>,
    /// Other agents whose turns are under way in this work tree.
    pub alongside: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Captured {
    pub checkpoint: Checkpoint,
    /// Whether a file or the branch differs from the checkpoint before. A thread's first always does.
    pub changed: bool,
    /// The files as they are now.
    pub now: Snapshot,
    pub stored: Stored,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Author {
    pub session: SessionId,
    agent: Option<String>,
    tool_call_id: Option<String>,
}

/// Writes a line of the author's ledger.
pub(super) type Recorder<'a> = &'a dyn Fn(Entry) -> Result<()>;

impl Author {
    pub fn of(session: &Session) -> Self {
        let agent = session.agent().map(str::to_owned);
        Self { session: session.id.clone(), agent, tool_call_id: session.tool_call_id.clone() }
    }
}

/// The step after a tool call, as far as the settings ask for one.
pub fn auto_step(home: &Home, session: &Session, folder: &Path, label: Option<&str>) -> Result<()> {
    let record = |entry| session.record(home, vec![entry]);
    step_for_hook(home, &Author::of(session), folder, label.map(str::to_owned), &record)
}

pub(super) fn step_for_hook(
    home: &Home,
    author: &Author,
    folder: &Path,
    label: Option<String>,
    record: Recorder<'_>,
) -> Result<()> {
    let Some(work_tree) =
        WorkTree::for_hook(home, folder)?.filter(|found| found.settings().auto == Auto::Step)
    else {
        return Ok(());
    };
    let globs = Globs::new(&work_tree.settings().step_globs)?;
    let step = Capture { kind: Kind::Step, label, globs, ..Capture::default() };
    work_tree.capture_as(author, &step, record, &Cancel::default()).map(drop)
}

impl WorkTree {
    pub fn capture(&self, session: &Session, capture: Capture, cancel: &Cancel) -> Result<Captured> {
        self.capture_as(
            &Author::of(session),
            &capture,
            &|entry| session.record(&self.home, vec![entry]),
            cancel,
        )
    }

    fn capture_as(
        &self,
        author: &Author,
        capture: &Capture,
        record: Recorder<'_>,
        cancel: &Cancel,
    ) -> Result<Captured> {
        let _lock = self.home.lock_worktree(self.root())?;
        let captured = self.mended(|| self.extend(author, capture, cancel))?;
        // A step is in the ledger only to say that its thread has begun here: a line costs a sync.
        if capture.kind != Kind::Step || (captured.changed && captured.stored.parent.is_none()) {
            record(self.ledger_entry(&captured.stored))?;
        } else if captured.changed {
            announce_step(&self.home, &author.session);
        }
        Ok(captured)
    }

    fn extend(&self, author: &Author, capture: &Capture, cancel: &Cancel) -> Result<Captured> {
        let chain = self.chain(capture.thread.as_ref().unwrap_or(&author.session))?;
        let depth = if capture.kind == Kind::Step { Depth::Watched } else { Depth::Full };
        let now = self.scan(depth, &capture.globs, cancel)?;
        let began = capture.began.map(|began| chain.find(Selector::Id(began.id))).transpose()?.flatten();
        let capture = &Capture { began: capture.began.filter(|_| began.is_some()), ..capture.clone() };
        let before = began.map_or_else(|| chain.find(Selector::Latest), |began| Ok(Some(began)))?;
        let held = self.within(&capture.globs, before.as_ref(), &now)?;
        let changed = before
            .as_ref()
            .is_none_or(|before| (Some(before.tree), &before.note.branch) != (held.tree, &held.head.branch));
        let stored = match before {
            Some(before) if capture.kind == Kind::Step && !changed => before,
            _ => chain.append(&held, note(&chain, author, capture, &held, before.as_ref()))?,
        };
        Ok(Captured { checkpoint: stored.checkpoint(), changed, now, stored })
    }

    /// Saves `now`, from a full scan, before something destroys it. The caller holds the lock.
    pub(super) fn save(
        &self,
        session: &Session,
        capture: &Capture,
        now: &Snapshot,
        created: Vec<String>,
    ) -> Result<Stored> {
        let chain = self.chain(capture.thread.as_ref().unwrap_or(&session.id))?;
        let before = chain.find(Selector::Latest)?;
        let note = Note { created, ..note(&chain, &Author::of(session), capture, now, before.as_ref()) };
        let stored = chain.append(now, note)?;
        session.record(&self.home, vec![self.ledger_entry(&stored)])?;
        Ok(stored)
    }

    /// The files now where `globs` match, and elsewhere those of the checkpoint before, or HEAD's.
    fn within(&self, globs: &Globs, before: Option<&Stored>, now: &Snapshot) -> Result<Snapshot> {
        if globs.patterns().is_empty() {
            return Ok(now.clone());
        }
        let (base, coverage) = match before {
            Some(before) => {
                (Some(before.tree), now.coverage.over(before.coverage(&self.store)?, globs).into())
            }
            None => {
                (Snapshot::of_commit(&self.store, now.head.commit.as_deref())?.tree, now.coverage.clone())
            }
        };
        let mut changes = self.store.compare(base, now.tree)?;
        changes.retain(|change| globs.includes(&change.path));
        Ok(Snapshot { tree: Some(self.store.apply(base, &changes)?), coverage, head: now.head.clone() })
    }

    fn ledger_entry(&self, stored: &Stored) -> Entry {
        let repo = if self.checkout.is_private() { self.root() } else { self.checkout.repository.path() };
        Entry::Checkpoint(Box::new(CheckpointRecord {
            repo: repo.to_owned(),
            root: self.root().to_owned(),
            thread: stored.note.thread.to_string(),
            worktree: self.id(),
            id: stored.note.id.to_string(),
            commit: stored.commit.to_string(),
        }))
    }
}

fn note(
    chain: &Chain<'_>,
    author: &Author,
    capture: &Capture,
    now: &Snapshot,
    before: Option<&Stored>,
) -> Note {
    let mut counts = chain.counts();
    counts[capture.kind as usize] += 1;
    let label = capture.label.as_deref().map(str::trim).filter(|label| !label.is_empty());
    Note {
        id: chain.next(capture.kind),
        at: Timestamp::now(),
        thread: capture.thread.as_ref().unwrap_or(&author.session).clone(),
        counts,
        label: label.map(|label| text::one_line(label, LONGEST_LABEL)),
        head: now.head.commit.clone(),
        branch: now.head.branch.clone(),
        agent: author.agent.clone(),
        tool_call_id: author.tool_call_id.clone(),
        globs: capture.globs.patterns().to_vec(),
        began: capture.began,
        alongside: capture.alongside.clone(),
        before: before.map(|before| before.commit),
        coverage: now.coverage.digest().to_owned(),
        coverage_in: None,
        created: Vec::new(),
    }
}
