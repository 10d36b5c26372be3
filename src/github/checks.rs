//! The checks of a commit. A re-run replaces its own earlier attempt, and nothing else.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::GitHub;
use super::graphql::Page;
use crate::ledger::pr_key::RepoKey;

const QUERY: &str =
    concat!(include_str!("queries/checks_page.graphql"), include_str!("queries/checks.graphql"));
const PAGES: usize = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    /// Its conclusion once it has one, else its status.
    pub state: String,
    pub url: Option<String>,
    /// Set for a job of GitHub Actions, which has a log.
    pub job_id: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Checked {
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Page<Context>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
enum Context {
    CheckRun {
        database_id: Option<u64>,
        name: String,
        status: String,
        conclusion: Option<String>,
        details_url: Option<String>,
        check_suite: Option<Suite>,
    },
    StatusContext {
        context: String,
        state: String,
        target_url: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    workflow_run: Option<WorkflowRun>,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct WorkflowRun {
    event: String,
    workflow: Workflow,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Workflow {
    id: String,
}

#[derive(Deserialize)]
struct LaterPage {
    object: Option<Checked>,
}

impl GitHub {
    /// Every check of the commit `oid`, whose first page is at hand. `None` if any is unreadable.
    pub(super) fn all_checks(&self, repo: &RepoKey, oid: &str, first: Checked) -> Option<Vec<Check>> {
        let Some(Rollup { contexts: mut page }) = first.status_check_rollup else { return Some(Vec::new()) };
        let mut contexts = Vec::new();
        for _ in 0..PAGES {
            let after = page.next_cursor();
            contexts.extend(page.nodes.into_iter().collect::<Option<Vec<Context>>>()?);
            let Some(after) = after else { return Some(latest(contexts)) };
            let later: LaterPage = self.query(QUERY, (repo, json!({"oid": oid, "after": after}))).ok()?;
            page = later.object?.status_check_rollup?.contexts;
        }
        None
    }
}

/// By id, not by start time: a re-run that is still queued has none.
fn latest(contexts: Vec<Context>) -> Vec<Check> {
    let mut attempts: Vec<_> = contexts
        .into_iter()
        .map(|context| match context {
            Context::CheckRun { database_id, name, status, conclusion, details_url, check_suite } => {
                let run = check_suite.and_then(|suite| suite.workflow_run);
                let state = conclusion.filter(|_| status == "COMPLETED").unwrap_or(status);
                let job_id = database_id.filter(|_| run.is_some());
                (database_id, (name.clone(), Some(run)), Check { name, state, url: details_url, job_id })
            }
            Context::StatusContext { context, state, target_url } => {
                (None, (context.clone(), None), Check { name: context, state, url: target_url, job_id: None })
            }
        })
        .collect();
    attempts.sort_by_key(|(id, ..)| *id);
    let mut newest = BTreeMap::new();
    newest.extend(attempts.into_iter().map(|(_, identity, check)| (identity, check)));
    newest.into_values().collect()
}
