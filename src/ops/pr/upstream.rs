//! Reads a pull request through the proxied GitHub MCP server, which knows no review decision.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::selector;
use crate::error::{Code, Error, Result};
use crate::github::Check;
use crate::github::reading::{Reading, word};
use crate::ledger::pr::{MergeState, PrState, PrStatus, Source};
use crate::ledger::pr_key::PrKey;
use crate::ops::Upstream;
use crate::system::Cancel;

const PAGES: usize = 10;

#[derive(Deserialize)]
struct PullRequest {
    state: PrState,
    title: Option<String>,
    draft: Option<bool>,
    merged: Option<bool>,
    merged_at: Option<String>,
    mergeable_state: Option<String>,
    html_url: Option<String>,
    #[serde(default)]
    head: End,
    #[serde(default)]
    base: End,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct End {
    #[serde(rename = "ref")]
    name: String,
    sha: Option<String>,
    repo: Value,
}

#[derive(Deserialize)]
struct Checks {
    total_count: usize,
    #[serde(default, alias = "check_runs", alias = "statuses")]
    items: Option<Vec<Reported>>,
}

/// A check run, or a legacy status.
#[derive(Deserialize)]
struct Reported {
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    status: String,
    conclusion: Option<String>,
    #[serde(alias = "target_url")]
    html_url: Option<String>,
}

struct Asker<'a> {
    server: &'a dyn Upstream,
    key: &'a PrKey,
    cancel: &'a Cancel,
}

pub fn read(server: &dyn Upstream, key: &PrKey, cancel: &Cancel) -> Result<Reading> {
    let asker = Asker { server, key, cancel };
    let observed_at = jiff::Timestamp::now();
    let pr: PullRequest = asker.read("get", 1).or_else(|error| {
        // The archived npm server has only this tool.
        asker.call("get_pull_request", json!({"pull_number": key.number()})).map_err(|_| error)
    })?;
    let state = if pr.merged == Some(true) || pr.merged_at.is_some() { PrState::Merged } else { pr.state };
    let merge_state = pr.mergeable_state.as_deref().and_then(word);
    let moved = pr.html_url.as_deref().and_then(selector::from_url);
    let reading = Reading {
        key: moved.filter(|moved| moved.repo().host() == server.host()).unwrap_or_else(|| key.clone()),
        title: pr.title.unwrap_or_default(),
        branch: pr.head.name,
        head_repo: pr.head.repo["full_name"].as_str().map(str::to_lowercase),
        base: pr.base.name,
        commits: Vec::from_iter(pr.head.sha.clone()),
        status: PrStatus {
            draft: pr.draft,
            mergeable: merge_state.map(|verdict| verdict != MergeState::Dirty),
            merge_state,
            head_sha: pr.head.sha,
            observed_at,
            ..PrStatus::new(state, Source::Mcp)
        },
        failed_checks: Vec::new(),
    };
    // Statuses leave out GitHub Actions, so they never count without the check runs.
    let both = || Some([asker.checks("get_check_runs")?, asker.checks("get_status")?].concat());
    Ok(if state == PrState::Open { reading.with_checks(both()) } else { reading })
}

impl Asker<'_> {
    /// `None` unless all of them could be had.
    fn checks(&self, method: &str) -> Option<Vec<Check>> {
        let mut all = Vec::new();
        for page in 1..=PAGES {
            let Checks { total_count, items } = self.read(method, page).ok()?;
            all.extend(items.into_iter().flatten().map(|one| {
                let state = one.conclusion.filter(|conclusion| !conclusion.is_empty()).unwrap_or(one.status);
                Check { name: one.name, state, url: one.html_url, job_id: None }
            }));
            if all.len() >= total_count {
                return Some(all);
            }
            // `get_status` takes no page, and would repeat itself.
            if method == "get_status" {
                break;
            }
        }
        None
    }

    fn read<T: DeserializeOwned>(&self, method: &str, page: usize) -> Result<T> {
        let arguments =
            json!({"method": method, "pullNumber": self.key.number(), "page": page, "perPage": 100});
        self.call("pull_request_read", arguments)
    }

    fn call<T: DeserializeOwned>(&self, tool: &str, mut arguments: Value) -> Result<T> {
        arguments["owner"] = self.key.repo().owner().into();
        arguments["repo"] = self.key.repo().name().into();
        // A login prompt comes as a success, too.
        serde_json::from_str(&self.server.call_tool(tool, arguments, self.cancel)?).map_err(|_| {
            Error::new(Code::UpstreamFailed, format!("{tool} gave no pull request"), "log in to that server")
        })
    }
}
