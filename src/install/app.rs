//! The clients that can be set up, their hook events, and where their files are.

use std::path::PathBuf;

use super::Site;
use crate::error::{Error, Result};

const CLAUDE_EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "Interrupt",
    "SessionEnd",
    "WorktreeCreate",
    "WorktreeRemove",
];
const CODEX_EVENTS: &[&str] = &[
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "Interrupt",
    "SessionEnd",
];
const GEMINI_EVENTS: &[&str] =
    &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum App {
    #[value(alias = "claude-code")]
    Claude,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    ClaudeDesktop,
    Cursor,
    #[value(alias = "code")]
    Vscode,
}

/// A client's files. `settings` holds its hooks, and in some clients the server too.
pub(super) struct Files {
    pub server: PathBuf,
    pub settings: PathBuf,
}

impl App {
    /// As it is typed on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::ClaudeDesktop => "claude-desktop",
            Self::Cursor => "cursor",
            Self::Vscode => "vscode",
        }
    }

    pub fn has_hooks(self) -> bool {
        !self.events().is_empty()
    }

    pub(super) fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => CLAUDE_EVENTS,
            Self::Codex => CODEX_EVENTS,
            Self::Gemini => GEMINI_EVENTS,
            Self::ClaudeDesktop | Self::Cursor | Self::Vscode => &[],
        }
    }

    pub(super) fn server_table(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            _ => "mcpServers",
        }
    }

    /// The folder of the user's own settings.
    pub(super) fn folder(self, site: &Site) -> PathBuf {
        let applications = match std::env::consts::OS {
            "macos" => site.user_home.join("Library/Application Support"),
            _ => variable("XDG_CONFIG_HOME").unwrap_or_else(|| site.user_home.join(".config")),
        };
        match self {
            Self::Claude => variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| site.user_home.join(".claude")),
            Self::Codex => variable("CODEX_HOME").unwrap_or_else(|| site.user_home.join(".codex")),
            Self::Gemini => {
                variable("GEMINI_CLI_HOME").unwrap_or_else(|| site.user_home.clone()).join(".gemini")
            }
            Self::ClaudeDesktop => applications.join("Claude"),
            Self::Cursor => site.user_home.join(".cursor"),
            Self::Vscode => applications.join("Code/User"),
        }
    }

    pub(super) fn files(self, site: &Site) -> Result<Files> {
        let folder = match (&site.project, self) {
            (None, _) => self.folder(site),
            (Some(_), Self::ClaudeDesktop) => {
                return Err(Error::invalid("Claude Desktop has no project settings", "leave out --project"));
            }
            (Some(project), _) => project.join(format!(".{}", self.name())),
        };
        let settings = folder.join(match self {
            Self::Claude | Self::Gemini => "settings.json",
            Self::Codex => "hooks.json",
            Self::ClaudeDesktop => "claude_desktop_config.json",
            Self::Cursor | Self::Vscode => "mcp.json",
        });
        let server = match (self, &site.project) {
            (Self::Claude, Some(project)) => project.join(".mcp.json"),
            (Self::Claude, None) => {
                variable("CLAUDE_CONFIG_DIR").unwrap_or_else(|| site.user_home.clone()).join(".claude.json")
            }
            (Self::Codex, _) => folder.join("config.toml"),
            _ => settings.clone(),
        };
        Ok(Files { server, settings })
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}
