//! What each client needs in its files, and what is then left for the user.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::entry::{Entry, SERVER};
use super::hooks::Hook;
use super::{App, Site};
use crate::error::{Error, Result};
use crate::ops::catalogue::Catalogue;
use crate::ops::{AnyTool, Effect};
use crate::system::secrets;
use crate::text;

/// Codex keeps these from a server too: ours, gh's, the keyring's, git's and the network's.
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

impl App {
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

        let mut server =
            vec![Entry::Server { table, program: program.to_owned() }, field(&["args"], json!(["serve"]))];
        let mut settings: Vec<Entry> = self.events().iter().map(|event| self.hook(event, program)).collect();
        match self {
            Self::Claude => settings.extend([
                items(&["permissions", "additionalDirectories"], vec![root]),
                items(
                    &["permissions", "allow"],
                    tools(is_harmless).map(|tool| format!("mcp__{SERVER}__{tool}")).collect(),
                ),
            ]),
            Self::Codex => server.extend([
                items(
                    &[table, SERVER, "env_vars"],
                    secret_variables().chain(OTHER_VARIABLES).map(|&name| name.into()).collect(),
                ),
                field(&["tools", CODEX_APPROVED, "approval_mode"], json!("approve")),
                items(&["sandbox_workspace_write", "writable_roots"], vec![root]),
            ]),
            Self::Gemini => {
                server
                    .extend(secret_variables().map(|name| field(&["env", name], format!("${name}").into())));
                settings.push(items(&["context", "includeDirectories"], vec![root]));
            }
            Self::Vscode => server.push(field(&["type"], json!("stdio"))),
            Self::ClaudeDesktop | Self::Cursor => {}
        }
        let files = self.files(site)?;
        let mut entries = if files.server == files.settings {
            server.extend(settings);
            vec![(files.server, server)]
        } else {
            vec![(files.server, server), (files.settings, settings)]
        };
        entries.extend(self.policy(site).map(|path| (path, vec![gemini_approval()])));
        Ok(entries)
    }

    /// Gemini takes approvals from the user's policy files; it ignores a project's.
    fn policy(self, site: &Site) -> Option<PathBuf> {
        (self == Self::Gemini && site.project.is_none())
            .then(|| self.folder(site).join("policies/worktally.toml"))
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
            Self::Gemini if site.project.is_some() => {
                let why = "Gemini takes no approvals from a project, so every tool asks first.";
                return vec![why.into(), "Start a new session here, and trust the folder.".into()];
            }
            Self::Gemini => "add it to toolName in policies/worktally.toml",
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

/// The lowest priority, so that every rule of the user's own wins; and not in plan mode.
fn gemini_approval() -> Entry {
    let rule = json!({
        "mcpName": SERVER,
        "toolName": Vec::from_iter(tools(is_harmless)),
        "decision": "allow",
        "priority": 0,
        "modes": ["default", "autoEdit"],
    });
    Entry::Own { key: "rule", value: json!([rule]) }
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

fn utf8(path: &Path) -> Result<&str> {
    let refusal = || {
        Error::invalid(format!("{} is not UTF-8, so no settings file can name it", path.display()), "move it")
    };
    path.to_str().ok_or_else(refusal)
}

/// Gemini and Codex keep these from a server that does not name them.
fn secret_variables() -> impl Iterator<Item = &'static &'static str> {
    secrets::VARIABLES.iter().chain(&["SSH_AUTH_SOCK"])
}
