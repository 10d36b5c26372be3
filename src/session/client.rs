//! The program that is calling, and what is known of its habits.

use std::time::Duration;

use crate::text;

#[derive(Clone, Debug, PartialEq, Eq)]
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
