//! Changed files and their totals, as captures and diffs report them.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::hunks::Hunk;
use crate::git::objects::{Delta, Status};
use crate::text;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FileChange {
    pub old: String,
    pub new: String,
    pub status: Status,
    pub binary: bool,
    pub adds: usize,
    pub dels: usize,
    /// Both are set only if the mode changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_mode: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_mode: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hunks: Option<Vec<Hunk>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, JsonSchema)]
pub struct Stats {
    pub files: usize,
    pub adds: usize,
    pub dels: usize,
}

impl From<&Delta> for FileChange {
    fn from(delta: &Delta) -> Self {
        let (adds, dels) = delta.lines.unwrap_or_default();
        let (old_mode, new_mode) = delta.modes.map(|(old, new)| (old.octal(), new.octal())).unzip();
        let (old, new, binary) = (delta.old.to_string(), delta.new.to_string(), delta.lines.is_none());
        Self { old, new, status: delta.status, binary, adds, dels, old_mode, new_mode, hunks: None }
    }
}

impl Stats {
    pub fn of<'a>(deltas: impl IntoIterator<Item = &'a Delta>) -> Self {
        deltas.into_iter().fold(Self::default(), |sum, delta| {
            let (adds, dels) = delta.lines.unwrap_or_default();
            Self { files: sum.files + 1, adds: sum.adds + adds, dels: sum.dels + dels }
        })
    }
}

impl fmt::Display for FileChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.serialize(&mut *f)?;
        if self.old != self.new {
            write!(f, " {} →", text::one_line(&self.old, usize::MAX))?;
        }
        write!(f, " {}", text::one_line(&self.new, usize::MAX))?;
        if let Some((old, new)) = self.old_mode.zip(self.new_mode) {
            write!(f, ", mode {old} → {new}")?;
        }
        if self.binary { write!(f, ", binary") } else { write!(f, ", +{} −{}", self.adds, self.dels) }
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, +{} −{}", text::count(self.files, "file"), self.adds, self.dels)
    }
}
