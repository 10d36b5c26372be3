//! One pull request through the reads of a call, pinned to one head commit.
//!
//! Neither an older head's checks nor the absence of checks is ever a pass.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pushes::Pushes;
use crate::error::{Error, Result};
use crate::github::reading::Reading;
use crate::ledger::pr::{Checks, PrState, PrStatus, Review};
use crate::pr_key::PrKey;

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

pub struct Watch {
    pub asked: PrKey,
    pub reading: Option<Reading>,
    /// Why the latest poll could not read it.
    pub error: Option<Error>,
    /// The head commit, or its first digits, that the answer has to be about.
    pub pin: Option<String>,
    pin_was_head: bool,
    /// The head that GitHub showed when the pinned commit had already replaced it.
    replaced: Option<String>,
}

impl Watch {
    pub fn new(asked: PrKey, pin: Option<String>) -> Self {
        Self { asked, reading: None, error: None, pin, pin_was_head: false, replaced: None }
    }

    pub fn take(&mut self, result: Result<Reading>, pushes: &Pushes) {
        self.error = result.as_ref().err().cloned();
        let Ok(reading) = result else { return };
        let head = &reading.status.head_sha;
        if self.pin.is_none() {
            let unseen = pushes.unseen(&reading);
            self.replaced = unseen.as_ref().and(head.clone());
            self.pin = unseen.or_else(|| head.clone());
        }
        let pinned = |commit: &String| self.pin.as_ref().is_some_and(|pin| commit.starts_with(pin));
        self.pin_was_head |= *head != self.replaced && reading.commits.iter().chain(head).any(pinned);
        self.reading = Some(reading);
    }

    /// Whether it is open, at another head than the pinned one.
    pub fn is_off_pin(&self) -> bool {
        let (Some(Reading { status, .. }), Some(pin)) = (&self.reading, &self.pin) else { return false };
        status.state == PrState::Open && !status.head_sha.as_ref().is_some_and(|head| head.starts_with(pin))
    }

    pub fn outcome(&self, wait: Wait) -> Option<Outcome> {
        let Reading { status, objections_are_older, .. } = self.reading.as_ref()?;
        Some(match (status.state, wait) {
            (PrState::Merged, _) => Outcome::Merged,
            (PrState::Closed, _) => Outcome::Closed,
            (PrState::Open, Wait::Merged) => Outcome::Pending,
            _ if self.is_off_pin() && self.pin_was_head => Outcome::HeadChanged,
            _ if self.is_off_pin() => Outcome::OtherHead,
            (PrState::Open, Wait::Checks) => of_checks(status),
            (PrState::Open, Wait::Review) => match status.review {
                Some(Review::Approved) => Outcome::Approved,
                Some(Review::ChangesRequested) if !objections_are_older => Outcome::ChangesRequested,
                _ => Outcome::Pending,
            },
        })
    }

    /// An error other than a hiccup or a rate limit would only repeat itself.
    pub fn is_awaited(&self, wait: Wait) -> bool {
        let open = self.outcome(wait).is_none_or(Outcome::is_open);
        open && self.error.as_ref().is_none_or(Error::is_passing)
    }

    pub fn progress(&self, wait: Wait) -> String {
        match self.outcome(wait).zip(self.reading.as_ref()) {
            Some((outcome, reading)) => format!("{} — {outcome}: {}", self.asked, reading.status),
            None => self.asked.to_string(),
        }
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
