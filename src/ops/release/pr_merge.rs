//! `release_pr_merge`: merges a clean pull request at the head that was checked, then pulls.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Code, Error, Result};
use crate::git::ship;
use crate::github::reading::Reading;
use crate::ledger::Entry;
use crate::ledger::pr::{Blocker, MergeState, PrRecord, PrState, PrStatus};
use crate::ops::pr::place::Place;
use crate::ops::pr::pushes::Pushes;
use crate::ops::pr::{reader, selector};
use crate::ops::{Call, Effect, NumberOrText, Reach, Tool};
use crate::pr_key::PrKey;
use crate::text;

pub const TOOL: Tool<Input, Output> = Tool {
    name: "release_pr_merge",
    description: "Merge a PR only if it is clean, then fast-forward the checkout if it is on the base branch.",
    effect: Effect::Destroys,
    reach: Reach::GitHub,
    more: "run `git pull --ff-only`",
    run,
};

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    pub pr_number: NumberOrText,
    /// Default rebase
    pub method: Option<Method>,
    /// Folder or owner/repo
    pub repo: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Rebase,
    Squash,
    Merge,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    pub key: PrKey,
    pub sha: String,
    pub account: String,
    pub pulled: bool,
    /// Why nothing was pulled, and whatever else is worth knowing.
    pub notes: Vec<String>,
}

fn run(call: &Call, input: Input) -> Result<Output> {
    let place = Place::open(call, input.repo.as_deref(), None)?;
    let asked = selector::resolve(call, &place, input.pr_number.as_str())?;
    let reading = reader::read_decided(call, &place.github, std::slice::from_ref(&asked), &[1, 2, 4, 8])
        .remove(0)
        .map_err(|error| reader::explained(call, &asked, error))?;
    let checked = reader::record_of(&asked, &reading, call.via());
    call.record(vec![Entry::Pr(checked.clone().into())])?;
    let head = clean_head(&reading, &Pushes::gather(call, &place))?;
    let method = match input.method.unwrap_or(Method::Rebase) {
        Method::Rebase => "rebase",
        Method::Squash => "squash",
        Method::Merge => "merge",
    };
    let merge = place.github.merge_pr(&reading.key, head, method)?;

    // The merge has happened, and nothing from here on may hide that.
    let status = PrStatus {
        state: PrState::Merged,
        merge_sha: Some(merge.value.clone()),
        observed_at: jiff::Timestamp::now(),
        ..reading.status.clone()
    };
    let recorded =
        call.record(vec![Entry::Pr(PrRecord { status: Some(status), refresh: true, ..checked }.into())]);
    let not_pulled = pull(call, &place, &asked, &reading).unwrap_or_else(|error| Some(error.message));
    let notes = [
        merge.caveat().map(str::to_owned),
        reading.status.checks_unavailable.then(|| "its checks could not be read".to_owned()),
        recorded.err().map(|error| format!("not recorded: {}", error.message)),
        not_pulled.as_ref().map(|reason| format!("not pulled: {reason}")),
    ];
    let notes = notes.into_iter().flatten().collect();
    Ok(Output {
        key: reading.key,
        sha: merge.value,
        account: merge.account,
        pulled: not_pulled.is_none(),
        notes,
    })
}

fn clean_head<'a>(reading: &'a Reading, pushes: &Pushes) -> Result<&'a str> {
    let Reading { key, status, .. } = reading;
    let mut blockers = status.blockers();
    blockers.extend(pushes.unseen(reading).map(|_| Blocker::OtherHead));
    // A bot's PR often starts no workflow, and GitHub's verdict covers the required checks.
    blockers.retain(|blocker| !matches!(blocker, Blocker::NoChecks | Blocker::ChecksUnavailable));
    let (reason, hint) = match (status.merge_state, &status.head_sha) {
        _ if status.state == PrState::Merged => {
            let commit = status.merge_sha.as_ref().map(|sha| format!(" as {sha}")).unwrap_or_default();
            (format!("it is already merged{commit}"), "release_watch waits for its tag")
        }
        (Some(MergeState::Clean | MergeState::HasHooks), Some(head)) if blockers.is_empty() => {
            return Ok(head);
        }
        _ if blockers.is_empty() => ("GitHub does not call it clean".to_owned(), "see git_pr_feedback"),
        _ => (
            format!("it is blocked by {}", text::list(blockers, usize::MAX)),
            "git_pr_status with `wait` waits for it, and git_pr_feedback shows what to fix",
        ),
    };
    Err(Error::new(Code::NotMergeable, format!("{key} was not merged: {reason}"), hint))
}

/// Why there was nothing to pull into, if so.
fn pull(call: &Call, place: &Place, asked: &PrKey, reading: &Reading) -> Result<Option<String>> {
    let clone = place.clone_of(asked.repo()).or_else(|| place.clone_of(reading.key.repo()));
    let Some((checkout, remote)) = clone.filter(|(checkout, _)| checkout.root.is_some()) else {
        return Ok(Some(format!("this is no checkout of {}", reading.key.repo())));
    };
    let root = checkout.work_tree()?.display();
    if checkout.head()?.branch.as_ref() != Some(&reading.base) {
        return Ok(Some(format!("{root} is not on {}", reading.base)));
    }
    ship::fast_forward(checkout, &remote, &reading.base, &call.cancel).map(|()| None)
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pulled = if self.pulled { ", and pulled it" } else { "" };
        writeln!(f, "Merged {} as {} with the account {}{pulled}.", self.key, self.sha, self.account)?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))
    }
}
