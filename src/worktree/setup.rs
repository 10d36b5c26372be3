//! The setup command of a new worktree: its state and its log.
//!
//! Whoever runs it holds a kernel lock on the log, so a run that was killed reads as failed.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::settings::Home;
use crate::system::files;
use crate::text;

const TAIL_BYTES: u64 = 600;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Setup {
    pub state: State,
    /// The file with everything that the command printed.
    pub log: PathBuf,
    /// The end of the log, when the command failed or was not run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Running,
    Ok,
    Failed,
    Untrusted,
}

pub fn read(home: &Home, root: &Path) -> Option<Setup> {
    let log = file(home, root, "log");
    let mut output = File::open(&log).ok()?;
    // Asked before the state is read, because the runner writes its verdict and then exits.
    let alive = output.try_lock_shared().is_err();
    let verdict =
        std::fs::read(file(home, root, "json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let state = verdict.unwrap_or(if alive { State::Running } else { State::Failed });
    let tail = matches!(state, State::Failed | State::Untrusted).then(|| tail(&mut output)).flatten();
    Some(Setup { state, log, tail })
}

fn tail(log: &mut File) -> Option<String> {
    log.seek(SeekFrom::Start(log.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    let mut bytes = Vec::new();
    log.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
    Some(text::inert(String::from_utf8_lossy(&strip_ansi_escapes::strip(bytes)).trim()))
}

fn file(home: &Home, root: &Path, extension: &str) -> PathBuf {
    home.join("setup").join(format!("{}.{extension}", files::path_digest(root)))
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "setup {}, log {}", self.state, self.log.display())?;
        self.tail.iter().flat_map(|tail| tail.lines()).try_for_each(|line| write!(f, "\n    {line}"))
    }
}
