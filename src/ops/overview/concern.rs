//! What makes a session need a person.

use std::fmt;
use std::path::PathBuf;

use serde::Serialize;

use crate::ledger::pr::{Blocker, Origin, Pr};
use crate::ledger::worktree::State;
use crate::pr_key::PrKey;
use crate::worktree::{Worktree, setup};

/// The most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    ChecksFailed,
    Conflicts,
    ChangesRequested,
    SetupFailed,
    SetupUntrusted,
    WorktreeMissing,
    WorktreeUnreadable,
    ReadyToMerge,
}

/// What a concern is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Subject {
    Pr(PrKey),
    Worktree(PathBuf),
}

impl Concern {
    /// `origin` is how the session came by the PR. Of somebody else's, only failing checks count.
    pub(super) fn of_pr(pr: &Pr, origin: Origin) -> impl Iterator<Item = Self> {
        let blocked = |blocker| pr.blocked_by.contains(&blocker);
        let own = origin == Origin::Created;
        holding([
            (Self::ChecksFailed, pr.is_failing()),
            (Self::Conflicts, own && blocked(Blocker::Conflicts)),
            (Self::ChangesRequested, own && blocked(Blocker::ChangesRequested)),
            (Self::ReadyToMerge, own && pr.ready == Some(true)),
        ])
    }

    pub(super) fn of_worktree(worktree: &Worktree) -> impl Iterator<Item = Self> {
        let active = worktree.state == State::Active;
        let setup = worktree.setup.as_ref().filter(|_| active).map(|setup| setup.state);
        holding([
            (Self::SetupFailed, setup == Some(setup::State::Failed)),
            (Self::SetupUntrusted, setup == Some(setup::State::Untrusted)),
            // People delete finished worktrees by hand; only unpublished work is a worry.
            (Self::WorktreeMissing, worktree.state == State::Missing && worktree.unpushed > 0),
            (Self::WorktreeUnreadable, active && worktree.problem.is_some()),
        ])
    }
}

fn holding(concerns: [(Concern, bool); 4]) -> impl Iterator<Item = Concern> {
    concerns.into_iter().filter_map(|(concern, holds)| holds.then_some(concern))
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ChecksFailed => "checks failed",
            Self::Conflicts => "conflicts",
            Self::ChangesRequested => "changes requested",
            Self::SetupFailed => "setup failed",
            Self::SetupUntrusted => "setup untrusted",
            Self::WorktreeMissing => "worktree missing",
            Self::WorktreeUnreadable => "worktree unreadable",
            Self::ReadyToMerge => "ready to merge",
        })
    }
}
