//! How far a branch has come: what is unpushed, and whether it is merged.
//!
//! Both follow from a few commit ids, so they are cached by those. The cache may be deleted.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::merged;
use crate::error::Result;
use crate::git::Repository;
use crate::git::branch::Branches;
use crate::ledger::worktree::{Merge, State, WorktreeRecord};
use crate::settings::Home;
use crate::system::files;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub unpushed: usize,
    pub merge: Option<Merge>,
}

/// By worktree: a digest of everything that the answer depends on, and the answer.
type Answers = BTreeMap<PathBuf, (String, Progress)>;

/// Measures the branches of one repository.
pub struct Gauge {
    pub branches: Branches,
    remotes: String,
    file: PathBuf,
    known: Answers,
    learnt: Mutex<Answers>,
}

impl Gauge {
    pub fn of(home: &Home, repository: &Repository) -> Result<Self> {
        let branches = repository.branches()?;
        let file = home.cache().join(format!("progress-{}.json", files::path_digest(&repository.common_dir)));
        let known = std::fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        Ok(Self {
            remotes: files::digest(branches.remote_tips().collect::<String>()),
            branches,
            file,
            known: known.unwrap_or_default(),
            learnt: Mutex::default(),
        })
    }

    pub fn measure(&self, repository: &Repository, record: &WorktreeRecord, tip: &str) -> Result<Progress> {
        if tip == record.base.sha {
            return Ok(Progress::default());
        }
        let targets = merged::targets(&self.branches, record);
        let question = (tip, &record.branch, &record.base.sha, &record.start, &targets, &self.remotes);
        let question = files::digest(format!("{question:?}"));
        if let Some((_, answer)) = self.known.get(&record.path).filter(|(asked, _)| *asked == question) {
            return Ok(answer.clone());
        }
        // Removed worktrees pile up, and every fetch would have all of them searched again.
        let settled = record.merge.clone().filter(|merge| record.state == State::Removed && merge.tip == tip);
        let unpushed = repository.count_unpushed(tip, &[&record.base.sha])?;
        let found =
            settled.map_or_else(|| merged::find(repository, record, tip, &targets), |merge| Ok(Some(merge)));
        // A partial or shallow clone may lack what the proof needs, until its next fetch.
        let Ok(merge) = found.inspect_err(|error| tracing::debug!("{}", error.message)) else {
            return Ok(Progress { unpushed, merge: None });
        };
        let progress = Progress { unpushed, merge };
        let mut learnt = self.learnt.lock().unwrap_or_else(PoisonError::into_inner);
        learnt.insert(record.path.clone(), (question, progress.clone()));
        Ok(progress)
    }

    /// Keeps the new answers, where we may write.
    pub fn remember(mut self) {
        let learnt = self.learnt.into_inner().unwrap_or_else(PoisonError::into_inner);
        if learnt.is_empty() {
            return;
        }
        self.known.extend(learnt);
        if let Ok(bytes) = serde_json::to_vec(&self.known) {
            let _ = files::replace(&self.file, &bytes);
        }
    }
}
