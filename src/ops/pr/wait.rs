//! Waits on pull requests, each pinned to one head commit.
//!
//! Neither an older head's checks nor the absence of checks is ever a pass.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::place::Place;
use super::reader;
use crate::error::{Code, Error, Result};
use crate::git::{Repository, remote};
use crate::github::reading::Reading;
use crate::ledger::pr::{Checks, PrState, PrStatus, Review, Source};
use crate::ledger::pr_key::PrKey;
use crate::ledger::{Index, Scope};
use crate::ops::Call;
use crate::system::files;

const PAUSES: &[u64] = &[5, 10, 15];

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Checks,
    Review,
    Merged,
}

/// Of several PRs' outcomes, the earliest here is reported: bad ends, open ones, good ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Failed,
    ChangesRequested,
    HeadChanged,
    ChecksUnavailable,
    OtherHead,
    NoChecks,
    Pending,
    Closed,
    Passed,
    Approved,
    Merged,
}

/// One PR through the polls of a call.
pub struct Watch {
    pub asked: PrKey,
    pub reading: Option<Reading>,
    /// Why the latest poll could not read it.
    pub error: Option<Error>,
    /// The head commit, or its first digits, that the answer has to be about.
    pub pin: Option<String>,
    pin_was_head: bool,
}

impl Watch {
    pub fn new(asked: PrKey, pin: Option<String>) -> Self {
        Self { asked, reading: None, error: None, pin, pin_was_head: false }
    }

    pub fn take(&mut self, result: Result<Reading>, last_pushed: impl FnOnce(&Reading) -> Option<String>) {
        self.error = result.as_ref().err().cloned();
        let Ok(reading) = result else { return };
        if self.pin.is_none() {
            // If the PR has our push already, its head is that push or someone's later one.
            let awaited = last_pushed(&reading).filter(|pushed| !reading.commits.contains(pushed));
            self.pin = awaited.or_else(|| reading.status.head_sha.clone());
        }
        let pinned = |commit: &String| self.pin.as_ref().is_some_and(|pin| commit.starts_with(pin));
        self.pin_was_head |= reading.commits.iter().chain(&reading.status.head_sha).any(pinned);
        self.reading = Some(reading);
    }

    /// Whether it is open, at another head than the pinned one.
    pub fn is_off_pin(&self) -> bool {
        let (Some(Reading { status, .. }), Some(pin)) = (&self.reading, &self.pin) else { return false };
        status.state == PrState::Open && !status.head_sha.as_ref().is_some_and(|head| head.starts_with(pin))
    }

    pub fn outcome(&self, wait: Wait) -> Option<Outcome> {
        let status = &self.reading.as_ref()?.status;
        Some(match (status.state, wait) {
            (PrState::Merged, _) => Outcome::Merged,
            (PrState::Closed, _) => Outcome::Closed,
            (PrState::Open, Wait::Merged) => Outcome::Pending,
            _ if self.is_off_pin() && self.pin_was_head => Outcome::HeadChanged,
            _ if self.is_off_pin() => Outcome::OtherHead,
            (PrState::Open, Wait::Checks) => of_checks(status),
            (PrState::Open, Wait::Review) => match status.review {
                Some(Review::Approved) => Outcome::Approved,
                Some(Review::ChangesRequested) => Outcome::ChangesRequested,
                _ => Outcome::Pending,
            },
        })
    }

    /// An error other than a hiccup would only repeat itself.
    fn is_awaited(&self, wait: Wait) -> bool {
        let open = self.outcome(wait).is_none_or(Outcome::is_open);
        open && self.error.as_ref().is_none_or(|error| error.code == Code::GithubFailed)
    }
}

fn of_checks(status: &PrStatus) -> Outcome {
    match status.current_checks() {
        None => Outcome::ChecksUnavailable,
        Some(Checks { failed: 1.., .. }) => Outcome::Failed,
        Some(Checks { pending: 1.., .. }) => Outcome::Pending,
        Some(Checks { passed: 1.., .. }) => Outcome::Passed,
        Some(_) => Outcome::NoChecks,
    }
}

impl Outcome {
    fn is_open(self) -> bool {
        (Self::ChecksUnavailable..=Self::Pending).contains(&self)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Polls until every watch has ended or one has failed checks. False if time ran out.
///
/// `polled` runs after the first poll, so that a wait that is killed still leaves its record.
pub fn run(
    call: &Call,
    place: &Place,
    wait: Wait,
    watches: &mut [Watch],
    polled: impl FnOnce(&[Watch]) -> Result<()>,
) -> Result<bool> {
    let mut polled = Some(polled);
    place.github.clock.poll(PAUSES, &*call.progress, || {
        let mut due: Vec<&mut Watch> = watches.iter_mut().filter(|watch| watch.is_awaited(wait)).collect();
        due.retain_mut(|watch| {
            let newer = watch.reading.as_ref().and_then(|own| shared(call, own));
            newer.map(|newer| watch.take(Ok(newer), |_| None)).is_none()
        });
        let keys: Vec<PrKey> = due.iter().map(|watch| watch.asked.clone()).collect();
        for (watch, result) in due.into_iter().zip(reader::read(call, &place.github, &keys)) {
            if let Ok(reading) = &result {
                share(call, reading);
            }
            watch.take(result, |reading| last_pushed(call, place, reading));
        }
        call.cancel.check()?;
        polled.take().map_or(Ok(()), |polled| polled(watches))?;
        let failed = watches.iter().any(|watch| watch.outcome(wait) == Some(Outcome::Failed));
        let awaited: Vec<&Watch> = watches.iter().filter(|watch| watch.is_awaited(wait) && !failed).collect();
        let Some(first) = awaited.first() else { return Ok(None) };
        match (awaited.iter().find(|watch| watch.error.is_none()), &first.error) {
            (None, Some(hiccup)) => Err(hiccup.clone()),
            (read, _) => Ok(Some(read.unwrap_or(first).progress(wait, awaited.len()))),
        }
    })
}

impl Watch {
    fn progress(&self, wait: Wait, awaited: usize) -> String {
        let others = if awaited > 1 { format!(", and {} more", awaited - 1) } else { String::new() };
        match self.outcome(wait).zip(self.reading.as_ref()) {
            Some((outcome, reading)) => format!("{} — {outcome}: {}{others}", self.asked, reading.status),
            None => self.asked.to_string(),
        }
    }
}

/// What was last pushed to the PR's branch, from the caller's repository or the session's.
pub fn last_pushed(call: &Call, place: &Place, reading: &Reading) -> Option<String> {
    let head = reading.key.repo().sibling(reading.head_repo.as_deref()?)?;
    let pushed_from = |repository: &Repository| {
        let remotes = repository.remotes().ok()?;
        let mut to_head = remotes.iter().filter(|remote| remote.push_repo().as_ref() == Some(&head));
        to_head.find_map(|remote| remote::last_pushed(repository, remote, &reading.branch))
    };
    place.checkout.as_ref().ok().and_then(pushed_from).or_else(|| {
        let worktrees = Index::load(&call.home).worktrees(&Scope::Session(call.session.id.clone()));
        let mut on_branch =
            worktrees.iter().filter(|tracked| tracked.record.branch.as_ref() == Some(&reading.branch));
        on_branch.find_map(|tracked| pushed_from(&Repository::open(&tracked.record.repo).ok()?))
    })
}

/// What another waiter has read since `own` was read, which saves a request.
fn shared(call: &Call, own: &Reading) -> Option<Reading> {
    let other: Reading = serde_json::from_slice(&std::fs::read(shelf(call, &own.key)).ok()?).ok()?;
    let read_at = other.status.observed_at;
    (own.status.observed_at < read_at && read_at <= jiff::Timestamp::now()).then_some(other)
}

fn share(call: &Call, reading: &Reading) {
    let worth_it = reading.status.source == Source::Api && shared(call, reading).is_none();
    if let (true, Ok(bytes)) = (worth_it, serde_json::to_vec(reading)) {
        // Only a cache.
        let _ = files::replace(&shelf(call, &reading.key), &bytes);
    }
}

fn shelf(call: &Call, key: &PrKey) -> PathBuf {
    call.home.cache().join("prs").join(format!("{}.json", files::digest(key.to_string())))
}
