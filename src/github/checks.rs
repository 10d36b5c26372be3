//! The checks of a commit. A re-run replaces its own earlier attempt, and nothing else.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::GitHub;
use super::graphql::Page;
use crate::ledger::pr::Checks;
use crate::pr_key::RepoKey;

const QUERY: &str =
    concat!(include_str!("queries/checks_page.graphql"), include_str!("queries/checks.graphql"));
const PAGES: usize = 50;
const DONE: &str = "COMPLETED";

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
        check_suite: Suite,
    },
    StatusContext {
        context: String,
        state: String,
        target_url: Option<String>,
    },
}

/// One run of a workflow with all its attempts, or all that another app reports on a commit.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    id: String,
    status: String,
    workflow_run: Option<WorkflowRun>,
}

#[derive(Clone, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct WorkflowRun {
    event: String,
    workflow: Workflow,
}

#[derive(Clone, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Workflow {
    id: String,
}

#[derive(Deserialize)]
struct LaterPage {
    object: Option<Checked>,
}

/// Among checks of one name, those of one origin are attempts at the same thing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Workflow(WorkflowRun),
    Suite(String),
}

struct Attempt {
    id: Option<u64>,
    suite: Suite,
    check: Check,
}

impl Check {
    pub fn is_cancelled(&self) -> bool {
        self.state.eq_ignore_ascii_case("cancelled")
    }
}

impl Checked {
    pub fn is_empty(&self) -> bool {
        self.status_check_rollup.is_none()
    }
}

impl GitHub {
    /// Every check of the commit `oid`, whose first page may be at hand. `None` if any is unreadable.
    pub(super) fn all_checks(&self, repo: &RepoKey, oid: &str, first: Option<Checked>) -> Option<Vec<Check>> {
        let ask = |after: Option<String>| {
            self.query::<LaterPage>(QUERY, (repo, json!({"oid": oid, "after": after}))).ok()?.object
        };
        let Some(Rollup { contexts: mut page }) = first.or_else(|| ask(None))?.status_check_rollup else {
            return Some(Vec::new());
        };
        let mut contexts = Vec::new();
        for _ in 0..PAGES {
            let after = page.next_cursor();
            contexts.extend(page.nodes.into_iter().collect::<Option<Vec<Context>>>()?);
            if after.is_none() {
                return Some(current(contexts.into_iter().map(Attempt::from).collect()));
            }
            page = ask(after)?.status_check_rollup?.contexts;
        }
        None
    }
}

fn current(mut attempts: Vec<Attempt>) -> Vec<Check> {
    // By id, not by start time: a re-run that is still queued has none.
    attempts.sort_by_key(|attempt| attempt.id);
    let (mut newest, mut newest_suites) = (BTreeMap::new(), BTreeMap::new());
    for attempt in &attempts {
        newest.insert((&attempt.check.name, attempt.origin()), attempt);
        newest_suites.insert(attempt.origin(), &attempt.suite);
    }
    // A run that took over from another may not have come to each of its jobs yet.
    newest.retain(|(_, origin), one| {
        let suite = newest_suites[origin];
        suite.id == one.suite.id || (suite.status == DONE && !one.check.is_cancelled())
    });
    let mut checks: Vec<Check> = newest.into_values().map(|attempt| attempt.check.clone()).collect();
    // A job that `needs` another has no check until that one has ended.
    let running = newest_suites.values().find(|suite| suite.workflow_run.is_some() && suite.status != DONE);
    if let Some(suite) = running.filter(|_| checks.iter().all(|check| !Checks::is_pending(&check.state))) {
        checks.push(Check {
            name: "later jobs".into(),
            state: suite.status.clone(),
            url: None,
            job_id: None,
        });
    }
    checks
}

impl Attempt {
    fn origin(&self) -> Origin {
        self.suite.workflow_run.clone().map_or_else(|| Origin::Suite(self.suite.id.clone()), Origin::Workflow)
    }
}

impl From<Context> for Attempt {
    fn from(context: Context) -> Self {
        match context {
            Context::CheckRun {
                database_id: id,
                name,
                status,
                conclusion,
                details_url: url,
                check_suite,
            } => {
                let state = conclusion.filter(|_| status == DONE).unwrap_or(status);
                let job_id = id.filter(|_| check_suite.workflow_run.is_some());
                Self { id, suite: check_suite, check: Check { name, state, url, job_id } }
            }
            Context::StatusContext { context: name, state, target_url: url } => {
                Self { id: None, suite: Suite::default(), check: Check { name, state, url, job_id: None } }
            }
        }
    }
}
