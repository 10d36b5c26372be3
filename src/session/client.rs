//! The program that is calling, and what is known of its habits.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    /// `worktally` itself, run from a shell.
    Shell,
    Other(String),
}

impl Client {
    /// From the `clientInfo.name` that MCP clients send.
    pub fn named(name: &str) -> Self {
        let known =
            [Self::Claude, Self::Codex, Self::Gemini].into_iter().find(|client| client.name() == name);
        known.unwrap_or_else(|| Self::Other(text::one_line(name, 64)))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex-mcp-client",
            Self::Gemini => "gemini-cli-mcp-client",
            Self::Shell => "shell",
            Self::Other(name) => name,
        }
    }

    /// How a model in this client starts a worker in `cwd`. No client's spawn tool takes a folder.
    pub fn handoff(&self, cwd: &Path) -> String {
        let path = cwd.display();
        match self {
            Self::Claude => format!(
                "Call Agent with isolation \"worktree\" and begin its prompt with \"Work in {path}\". \
                 worktally's hook then starts it there; without the hook, leave isolation out."
            ),
            Self::Codex => format!(
                "Spawn an agent and tell it: work in {path}, pass that as workdir to every command, and \
                 commit with git_ship and that cwd, because the sandbox keeps git from committing there."
            ),
            Self::Gemini => format!(
                "Call invoke_agent and tell it: work in {path}, pass that as dir_path to every shell \
                 command and as cwd to worktally's tools, and use absolute file paths."
            ),
            Self::Shell | Self::Other(_) => {
                format!("Start the worker in {path}, or have it use that folder for every command and file.")
            }
        }
    }

    /// How long a call may wait by default, safely short of when this client gives up on it.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(match self {
            Self::Claude => 380,
            Self::Codex => 280,
            Self::Gemini => 580,
            Self::Shell => 3600,
            Self::Other(_) => 50,
        })
    }
}
