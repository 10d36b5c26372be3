//! `git_checkpoint_revert`: goes back to a checkpoint, or takes back one turn or step alone.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Place, section};
use crate::checkpoint::revert::{HeadMoved, Revert, Reverted};
use crate::checkpoint::{CheckpointId, Paths, Skipped, WorkTree};
use crate::error::{Error, Result};
use crate::ledger::SessionId;
use crate::ops::{Call, Effect, NumberOrText, Reach, Tool};

pub const TOOL: Tool<Input, Output> = Tool {
    name: "git_checkpoint_revert",
    description: "Put files back. Give `to` or `only`. Spares ignored files, HEAD and the index, \
                  and first saves a checkpoint, `undo`.",
    effect: Effect::Destroys,
    reach: Reach::Local,
    more: "git_checkpoint_diff pages through all files",
    run,
};

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Input {
    /// Go back to this checkpoint.
    #[serde(default, deserialize_with = "super::optional_name")]
    #[schemars(with = "Option<NumberOrText>")]
    pub to: Option<String>,
    /// Take back this turn or step alone, keeping later edits.
    #[serde(default, deserialize_with = "super::optional_name")]
    #[schemars(with = "Option<NumberOrText>")]
    pub only: Option<String>,
    /// Files or folders, from the top.
    pub paths: Option<Vec<String>>,
    #[serde(default)]
    pub dry_run: bool,
    /// Despite another branch, a merge, or another agent's overlap.
    #[serde(default)]
    pub force: bool,
    pub cwd: Option<PathBuf>,
    #[schemars(with = "Option<String>")]
    pub thread: Option<SessionId>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Output {
    #[serde(flatten)]
    pub place: Place,
    /// The checkpoint that `to` or `only` named.
    #[schemars(with = "String")]
    pub checkpoint: CheckpointId,
    pub dry_run: bool,
    pub restored: Vec<String>,
    pub deleted: Vec<String>,
    pub skipped: Vec<Skipped>,
    /// Revert to this to undo. A dry run has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub undo: Option<CheckpointId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub head_moved: Option<HeadMoved>,
    #[serde(skip)]
    only: bool,
}

fn run(call: &Call, input: Input) -> Result<Output> {
    let ((Some(checkpoint), None) | (None, Some(checkpoint))) = (&input.to, &input.only) else {
        let hint = "`to` goes back to a checkpoint; `only` takes back one turn or step and keeps the rest";
        return Err(Error::invalid("give exactly one of `to` and `only`", hint));
    };
    if input.paths.as_ref().is_some_and(Vec::is_empty) {
        let hint = "name the files, or give [\".\"] for all of them";
        return Err(Error::invalid("`paths` is empty, which could mean no file or every file", hint));
    }
    let work_tree = WorkTree::open(&call.home, &call.certain_folder(input.cwd.as_deref())?)?;
    let (only, dry_run) = (input.only.is_some(), input.dry_run);
    let revert = Revert {
        thread: input.thread.as_ref().unwrap_or(&call.session.id),
        checkpoint,
        only,
        paths: Paths::parse(work_tree.root(), &input.paths.unwrap_or_default())?,
        dry_run,
        force: input.force,
    };
    let place = Place::of(&work_tree)?;
    let Reverted { id, restored, deleted, skipped, undo, head_moved } =
        work_tree.revert(&call.session, &revert, &call.cancel)?;
    Ok(Output { place, checkpoint: id, dry_run, restored, deleted, skipped, undo, head_moved, only })
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let action = match (self.dry_run, self.only) {
            (false, false) => "Reverted to",
            (false, true) => "Took back",
            (true, false) => "Dry run of reverting to",
            (true, true) => "Dry run of taking back",
        };
        let (restored, deleted) = (self.restored.len(), self.deleted.len());
        writeln!(
            f,
            "{action} {} in {}: {restored} restored, {deleted} deleted.",
            self.checkpoint, self.place
        )?;
        if let Some(undo) = self.undo {
            writeln!(f, "To undo this, revert to {undo}.")?;
        }
        if let Some(HeadMoved { then, now }) = &self.head_moved {
            let [then, now] = [then, now].map(|commit| commit.as_deref().unwrap_or("no commit"));
            writeln!(f, "HEAD has moved from {then:.12} to {now:.12} since, and stays there.")?;
        }
        section(f, "Left alone", &self.skipped)?;
        section(f, "Deleted", &self.deleted)?;
        section(f, "Restored", &self.restored)
    }
}
