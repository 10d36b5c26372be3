//! Worktree records, and their fold. A worktree outlives sessions, so the fold spans all ledgers.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Entry, Record, SessionId, SessionRecord};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeRecord {
    pub path: PathBuf,
    pub repo: PathBuf,
    pub branch: Option<String>,
    pub base: Base,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
    #[serde(default)]
    pub agents: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub todo: Option<String>,
    pub state: State,
    #[serde(default)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Base {
    #[serde(rename = "ref")]
    pub name: String,
    pub sha: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Active,
    Merged,
    Removed,
    Missing,
}

/// Why a record was written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Created,
    /// An existing worktree was handed to this session.
    Taken,
    Revived,
    Removed,
    /// Reconciliation saw a change that was made elsewhere.
    #[default]
    #[serde(other)]
    Observed,
}

/// An agent's folder, file paths or commands touched a recorded worktree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VisitRecord {
    pub path: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
}

/// One life of a worktree, as the ledgers know it.
#[derive(Clone, Debug)]
pub struct Tracked {
    /// The newest record, with every agent so far.
    pub record: WorktreeRecord,
    /// The session that last created or took it.
    pub owner: SessionId,
    /// Every session that has a record of it.
    pub sessions: BTreeSet<SessionId>,
    pub at: Timestamp,
    /// Its path now belongs to a newer worktree.
    pub superseded: bool,
}

/// Oldest first.
pub(super) fn fold<'a>(records: impl Iterator<Item = (&'a SessionRecord, &'a Record)>) -> Vec<Tracked> {
    let mut records: Vec<(&SessionRecord, &Record)> = records.collect();
    records.sort_by_key(|(_, record)| record.at);
    let mut lives: Vec<Tracked> = Vec::new();
    let mut current: HashMap<&Path, usize> = HashMap::new();
    for (session, Record { entry, at, .. }) in records {
        match entry {
            Entry::Worktree(record) => match current.get(record.path.as_path()) {
                Some(&life) if record.event != Event::Created => lives[life].update(session, record, *at),
                _ => {
                    if let Some(earlier) = current.insert(&record.path, lives.len()) {
                        lives[earlier].superseded = true;
                        lives[earlier].record.state = State::Removed;
                    }
                    lives.push(Tracked::new(session, record, *at));
                }
            },
            Entry::Visit(visit) => {
                if let Some(&life) = current.get(visit.path.as_path()) {
                    lives[life].join(session, visit.agent.clone().or_else(|| session.agent_name()), *at);
                }
            }
            _ => {}
        }
    }
    lives
}

impl Tracked {
    fn new(session: &SessionRecord, record: &WorktreeRecord, at: Timestamp) -> Self {
        let mut tracked = Self {
            record: record.clone(),
            owner: session.id.clone(),
            sessions: BTreeSet::new(),
            at,
            superseded: false,
        };
        tracked.update(session, record, at);
        tracked
    }

    fn update(&mut self, session: &SessionRecord, record: &WorktreeRecord, at: Timestamp) {
        self.record = WorktreeRecord { agents: std::mem::take(&mut self.record.agents), ..record.clone() };
        let takes = matches!(record.event, Event::Created | Event::Taken | Event::Revived);
        if takes {
            self.owner = session.id.clone();
        }
        self.join(session, record.agents.iter().cloned().chain(session.agent_name().filter(|_| takes)), at);
    }

    fn join(&mut self, session: &SessionRecord, agents: impl IntoIterator<Item = String>, at: Timestamp) {
        for agent in agents {
            if !self.record.agents.contains(&agent) {
                self.record.agents.push(agent);
            }
        }
        self.sessions.insert(session.id.clone());
        self.at = at;
    }

    /// Whether its folder should exist.
    pub fn is_live(&self) -> bool {
        matches!(self.record.state, State::Active | State::Merged)
    }

    /// The folder that holds all worktrees of its workspace.
    pub fn workspace_path(&self) -> Option<&Path> {
        self.record.workspace.as_ref().and(self.record.path.parent())
    }
}
