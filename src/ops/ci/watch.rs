//! `ci_watch`: follows one run to its end.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::github::actions::{Job, Run};
use crate::ops::pr::feedback::quote;
use crate::ops::pr::place::{self, Place};
use crate::ops::{Call, Effect, NumberOrText, Reach, Tool};
use crate::text;

pub const TOOL: Tool<Input, Output> = Tool {
    name: "ci_watch",
    description: "Wait for an Actions run to finish. Failed jobs come with their logs' ends.",
    effect: Effect::Reads,
    reach: Reach::GitHub,
    more: "open the run's URL",
    run,
};

const PAUSES: &[u64] = &[15];
const DONE: &str = "completed";

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    pub run_id: u64,
    /// Refuse a run of any other
    pub workflow: Option<NumberOrText>,
    /// Folder or owner/repo
    pub repo: Option<String>,
    /// Seconds (300)
    pub timeout: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    /// Its failed jobs come first.
    pub run: Run,
    pub timed_out: bool,
    /// One line for each change of progress.
    pub log: Vec<String>,
}

fn run(call: &Call, input: Input) -> Result<Output> {
    let place = Place::open(call, input.repo.as_deref(), place::time_limit(call, input.timeout, 300)?)?;
    let (github, repo) = (&place.github, place.repo()?);
    let workflow = || input.workflow.as_ref().map(|typed| github.workflow(&repo, typed.as_str())).transpose();
    let workflow = github.clock.patiently(&*call.progress, workflow)?;
    let mut run = github.clock.patiently(&*call.progress, || github.run(&repo, input.run_id))?;
    if let Some(other) = workflow.filter(|workflow| workflow.id != run.workflow_id) {
        let message = format!("run {} is of {:?}, not of {:?}", run.run_id, run.workflow, other.name);
        return Err(Error::invalid(message, "leave `workflow` out, or get that workflow's run from ci_find"));
    }
    let (mut log, mut last) = (Vec::new(), None);
    let finished = github.clock.poll(PAUSES, &*call.progress, || {
        if last.is_some() {
            run = github.run(&repo, input.run_id)?;
        }
        let stage = stage(&run);
        if last.replace(stage.clone()).as_ref() != Some(&stage) {
            log.push(format!("{stage} ({}s)", github.clock.elapsed().as_secs()));
        }
        Ok((run.status != DONE).then_some(stage))
    })?;
    if let Some(jobs) = &mut run.jobs {
        // One failure cancels its siblings, whose logs tell nothing.
        jobs.sort_by_key(|job| (!job.has_failed(), job.conclusion.as_deref() == Some("cancelled")));
        let failed = jobs.iter().filter(|job| job.has_failed() && finished).map(|job| job.id);
        let mut tails = github.log_tails(&repo, failed);
        jobs.iter_mut().for_each(|job| job.log_tail = tails.remove(&job.id));
    }
    Ok(Output { run, timed_out: !finished, log })
}

/// "[2/5] deploy — in_progress": the jobs done, and the one to wait for.
fn stage(run: &Run) -> String {
    let jobs = run.jobs.as_deref().unwrap_or_default();
    let unfinished = || jobs.iter().filter(|job| job.status != DONE);
    let (name, state) = match unfinished().min_by_key(|job| job.status != "in_progress") {
        Some(job) if run.status != DONE => (&job.name, &job.status),
        _ => (&run.workflow, run.conclusion.as_ref().unwrap_or(&run.status)),
    };
    format!("[{}/{}] {} — {state}", jobs.len() - unfinished().count(), jobs.len(), text::one_line(name, 60))
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.timed_out {
            writeln!(f, "Timed out. Call again to keep waiting.")?;
        }
        writeln!(f, "{}", self.run)?;
        for Job { name, status, conclusion, log_tail, .. } in self.run.jobs.iter().flatten() {
            writeln!(f, "Job {}: {}", text::one_line(name, 100), conclusion.as_ref().unwrap_or(status))?;
            quote(f, log_tail.as_deref().unwrap_or_default())?;
        }
        self.log.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}
