//! `git_worktree_remove`.

use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ops::{Call, Effect, Reach, Tool};
use crate::text;
use crate::worktree::remove::remove;

pub const TOOL: Tool<Input, Output> = Tool {
    name: "git_worktree_remove",
    description: "Remove a worktree's folder; the branch stays and ignored files are set aside. \
                  Refuses if work would be lost or it is in use.",
    effect: Effect::Destroys,
    reach: Reach::Local,
    more: "look in `attic`",
    run,
};

#[derive(Deserialize, JsonSchema)]
pub struct Input {
    /// The worktree's path, or its branch
    pub path: PathBuf,
    /// Save the work for git_worktree_revive, then remove
    #[serde(default)]
    pub force: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Output {
    pub path: PathBuf,
    pub branch: Option<String>,
    pub unpushed: usize,
    /// The id of the checkpoint that holds its files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<String>,
    /// That checkpoint's commit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// What was moved to the attic, from the worktree's top.
    pub set_aside: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attic: Option<PathBuf>,
}

fn run(call: &Call, input: Input) -> Result<Output> {
    let path = super::named(call, &input.path)?;
    let set_aside = remove(super::actor(call), &path, input.force)?;
    let (worktree, tracked) = super::current(call, &path, false)?;
    let removal = tracked.record.removal.unwrap_or_default();
    let (checkpoint, commit) = removal.saved.map(|saved| (saved.checkpoint, saved.commit)).unzip();
    Ok(Output {
        path,
        branch: worktree.branch,
        unpushed: worktree.unpushed,
        checkpoint,
        commit,
        set_aside: set_aside.iter().map(|path| path.to_string_lossy().into_owned()).collect(),
        attic: removal.attic.filter(|_| removal.packed),
    })
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kept =
            self.branch.as_ref().map_or("Its detached HEAD".to_owned(), |name| format!("The branch {name}"));
        let unpushed = text::count(self.unpushed, "unpushed commit");
        writeln!(f, "Removed {}. {kept} is kept, with {unpushed}.", self.path.display())?;
        if let (Some(checkpoint), Some(commit)) = (&self.checkpoint, &self.commit) {
            writeln!(f, "Its files are in checkpoint {checkpoint} (commit {commit}).")?;
        }
        if let Some(attic) = self.attic.as_ref().filter(|_| !self.set_aside.is_empty()) {
            let names = self.set_aside.iter().map(|path| text::one_line(path, 200));
            writeln!(f, "Set aside in {}: {}", attic.display(), text::list(names, 40))?;
        }
        writeln!(f, "git_worktree_revive brings it back.")
    }
}
