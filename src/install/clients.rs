//! What each client needs, and in which of its files.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Site;
use super::entry::{Entry, SERVER};
use super::hooks::Hook;
use crate::error::{Error, Result};
use crate::ops::catalogue::Catalogue;
use crate::ops::{AnyTool, Effect};
use crate::text;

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

/// Gemini and Codex keep these from a server that does not name them.
const SECRET_VARIABLES: &[&str] = &[
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "WORKTALLY_UPSTREAM_TOKEN",
    "SSH_AUTH_SOCK",
];
/// Codex keeps these too: ours, gh's, the keyring's, git's and the network's.
const OTHER_VARIABLES: &[&str] = &[
    "WORKTALLY_HOME",
    "WORKTALLY_SESSION",
    "WORKTALLY_PARENT_SESSION",
    "WORKTALLY_AGENT",
    "WORKTALLY_GITHUB_API_URL",
    "WORKTALLY_LOG",
    "GH_HOST",
    "GH_REPO",
    "GH_CONFIG_DIR",
    "GITHUB_HOST",
    "XDG_CONFIG_HOME",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "GIT_CONFIG_GLOBAL",
    "GIT_SSH_COMMAND",
    "GNUPGHOME",
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

/// A sandboxed Codex worker has no other way to commit.
const CODEX_APPROVED: &str = "git_ship";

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

    pub(super) fn entries(self, site: &Site) -> Result<Vec<(PathBuf, Vec<Entry>)>> {
        // A project's settings are shared, so they name nothing of this machine if they can help it.
        let is_shared = site.project.is_some() && self.has_hooks();
        let program = if is_shared && site.is_on_path { "worktally" } else { utf8(&site.program)? };
        let root = match site.worktree_root.strip_prefix(&site.user_home) {
            Ok(below) if is_shared => format!("~/{}", utf8(below)?),
            _ => utf8(&site.worktree_root)?.to_owned(),
        };
        let table = self.server_table();
        let field =
            |place: &[&'static str], value: Value| Entry::Field { table, place: place.to_vec(), value };
        let items =
            |place: &[&'static str], values: Vec<String>| Entry::Items { place: place.to_vec(), values };
        let harmless = |prefix: &str| tools(is_harmless).map(|tool| format!("{prefix}{tool}")).collect();

        let mut server =
            vec![Entry::Server { table, program: program.to_owned() }, field(&["args"], json!(["serve"]))];
        let mut settings: Vec<Entry> = self.events().iter().map(|event| self.hook(event, program)).collect();
        match self {
            Self::Claude => settings.extend([
                items(&["permissions", "additionalDirectories"], vec![root]),
                items(&["permissions", "allow"], harmless("mcp__worktally__")),
            ]),
            Self::Codex => server.extend([
                items(
                    &[table, SERVER, "env_vars"],
                    SECRET_VARIABLES.iter().chain(OTHER_VARIABLES).map(|&name| name.into()).collect(),
                ),
                field(&["tools", CODEX_APPROVED, "approval_mode"], json!("approve")),
                items(&["sandbox_workspace_write", "writable_roots"], vec![root]),
            ]),
            Self::Gemini => {
                server.extend(
                    SECRET_VARIABLES.iter().map(|name| field(&["env", name], format!("${name}").into())),
                );
                settings.extend([
                    items(&["context", "includeDirectories"], vec![root]),
                    items(&["tools", "allowed"], harmless("mcp_worktally_")),
                ]);
            }
            Self::Vscode => server.push(field(&["type"], json!("stdio"))),
            Self::ClaudeDesktop | Self::Cursor => {}
        }
        let files = self.files(site)?;
        if files.server == files.settings {
            server.extend(settings);
            return Ok(vec![(files.server, server)]);
        }
        Ok(vec![(files.server, server), (files.settings, settings)])
    }

    fn hook(self, event: &'static str, program: &str) -> Entry {
        // A turn's first checkpoint may read a whole repository; a new worktree checks one out.
        let timeout = match (self, event) {
            // The most that Codex allows them.
            (Self::Codex, "SessionEnd" | "Interrupt") => 3,
            (Self::Gemini, _) => 120_000,
            (_, "WorktreeCreate" | "WorktreeRemove") => 600,
            _ => 120,
        };
        let program = shlex::try_quote(program).unwrap_or(program.into());
        Entry::Hook(Hook { event, command: format!("{program} hook {}", self.name()), timeout })
    }

    /// What is left for the user to do or decide after an install.
    pub fn advice(self, site: &Site) -> Vec<String> {
        let asks =
            |tool: &dyn AnyTool| !is_harmless(tool) && (self != Self::Codex || tool.name() != CODEX_APPROVED);
        let how = match self {
            Self::Claude => "add \"mcp__worktally__TOOL\" to permissions.allow",
            Self::Codex => "set approval_mode = \"approve\" under [mcp_servers.worktally.tools.TOOL]",
            Self::Gemini => "add \"mcp_worktally_TOOL\" to tools.allowed",
            _ => {
                return vec![
                    "Restart it. It runs none of our hooks, so only worktally's own tools are recorded."
                        .into(),
                ];
            }
        };
        let asking = format!(
            "These tools still ask first: {}. To approve one, {how}.",
            text::list(tools(asks), usize::MAX)
        );
        let next = match (self, site.project.is_some()) {
            (Self::Codex, true) => {
                "Codex skips hooks until you trust them: start it here, trust the project, and approve them with /hooks."
            }
            (Self::Codex, false) => {
                "Codex skips hooks until you trust them: start it and approve them with /hooks."
            }
            (Self::Claude, true) => "Start a new session here, and approve the project's server when asked.",
            _ => "Start a new session to use it.",
        };
        let ships = format!(
            "{CODEX_APPROVED} is approved, pushes included, because a sandboxed worker cannot commit otherwise."
        );
        (self == Self::Codex).then_some(ships).into_iter().chain([asking, next.to_owned()]).collect()
    }
}

fn tools(wanted: impl Fn(&dyn AnyTool) -> bool) -> impl Iterator<Item = &'static str> {
    Catalogue::all().tools().filter(|&tool| wanted(tool)).map(AnyTool::name).collect::<Vec<_>>().into_iter()
}

/// It takes nothing away, and writes nothing to GitHub.
fn is_harmless(tool: &dyn AnyTool) -> bool {
    match tool.effect() {
        Effect::Reads => true,
        Effect::Adds => tool.definition()["annotations"]["openWorldHint"] == false,
        Effect::Destroys => false,
    }
}

fn variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

fn utf8(path: &Path) -> Result<&str> {
    let refusal = || {
        Error::invalid(format!("{} is not UTF-8, so no settings file can name it", path.display()), "move it")
    };
    path.to_str().ok_or_else(refusal)
}
