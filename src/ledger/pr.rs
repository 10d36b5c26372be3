//! Pull-request records, and their fold.
//!
//! `created` and `merged` are final, and a partial observation erases nothing it did not see.

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pr_key::PrKey;
use super::{Entry, Ledger, SessionId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PrRecord {
    pub key: PrKey,
    pub url: String,
    pub origin: Origin,
    pub via: Via,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// `owner/repo` of the head branch, lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_repo: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<PrStatus>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Referenced,
    Created,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Via {
    pub tool: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_call_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PrStatus {
    pub state: PrState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checks: Option<Checks>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mergeable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_sha: Option<String>,
    #[schemars(with = "String")]
    pub observed_at: Timestamp,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PrState {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Review {
    Approved,
    ChangesRequested,
    ReviewRequired,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checks {
    pub passed: u32,
    pub failed: u32,
    pub pending: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Api,
    Mcp,
    ToolOutput,
}

/// All that the ledgers know of one pull request.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Pr {
    pub key: PrKey,
    pub url: String,
    pub origin: Origin,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_repo: Option<String>,
    pub agents: Vec<String>,
    pub sessions: BTreeSet<SessionId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<PrStatus>,
    pub touches: Vec<Touch>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Touch {
    #[serde(flatten)]
    pub via: Via,
    #[schemars(with = "String")]
    pub at: Timestamp,
}

impl PrRecord {
    pub fn new(key: PrKey, origin: Origin, via: Via) -> Self {
        Self { url: key.url(), key, origin, via, title: None, branch: None, head_repo: None, status: None }
    }
}

/// Newest first.
pub fn fold(ledgers: &[Ledger]) -> Vec<Pr> {
    let mut records: Vec<_> = ledgers
        .iter()
        .flat_map(|ledger| ledger.records.iter().map(|record| (&ledger.session, record)))
        .collect();
    records.sort_by_key(|(_, record)| record.at);
    let mut prs: Vec<Pr> = Vec::new();
    let mut positions: HashMap<&PrKey, usize> = HashMap::new();
    let mut calls: BTreeSet<(&PrKey, &str)> = BTreeSet::new();
    for (session, record) in records {
        let Entry::Pr(seen) = &record.entry else { continue };
        let position = *positions.entry(&seen.key).or_insert_with(|| {
            prs.push(Pr::first_seen(seen));
            prs.len() - 1
        });
        let pr = &mut prs[position];
        pr.learn(seen);
        pr.sessions.insert(session.id.clone());
        if seen.via.tool_call_id.as_deref().is_none_or(|call| calls.insert((&seen.key, call))) {
            let agent_id = seen.via.agent_id.clone().or_else(|| session.agent_name());
            pr.touch(Touch { via: Via { agent_id, ..seen.via.clone() }, at: record.at });
        }
    }
    prs.reverse();
    prs
}

impl Pr {
    fn first_seen(record: &PrRecord) -> Self {
        Self {
            key: record.key.clone(),
            url: record.url.clone(),
            origin: record.origin,
            title: None,
            branch: None,
            head_repo: None,
            agents: Vec::new(),
            sessions: BTreeSet::new(),
            status: None,
            touches: Vec::new(),
        }
    }

    fn learn(&mut self, record: &PrRecord) {
        self.origin = self.origin.max(record.origin);
        self.title = record.title.clone().or(self.title.take());
        self.branch = record.branch.clone().or(self.branch.take());
        self.head_repo = record.head_repo.clone().or(self.head_repo.take());
        if let Some(seen) = record.status.clone() {
            self.status = Some(match self.status.take() {
                Some(known) => known.updated(seen),
                None => seen,
            });
        }
    }

    fn touch(&mut self, touch: Touch) {
        self.agents.extend(touch.via.agent_id.clone().filter(|agent| !self.agents.contains(agent)));
        self.touches.push(touch);
    }
}

impl PrStatus {
    /// Observed now, with nothing known but the state.
    pub fn new(state: PrState, source: Source) -> Self {
        let observed_at = Timestamp::now();
        Self {
            state,
            draft: None,
            review: None,
            checks: None,
            mergeable: None,
            head_sha: None,
            observed_at,
            source,
        }
    }

    fn updated(self, seen: Self) -> Self {
        if self.state == PrState::Merged && seen.state != PrState::Merged {
            return self;
        }
        if matches!((&self.head_sha, &seen.head_sha), (Some(old), Some(new)) if old != new) {
            return seen;
        }
        Self {
            draft: seen.draft.or(self.draft),
            review: seen.review.or(self.review),
            checks: seen.checks.or(self.checks),
            mergeable: seen.mergeable.or(self.mergeable),
            head_sha: seen.head_sha.or(self.head_sha),
            ..seen
        }
    }
}
