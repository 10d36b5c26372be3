//! Works out the session of one call. One server process may serve many sessions.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::{Client, Session, Source};
use crate::error::Result;
use crate::ledger::SessionId;
use crate::settings::Home;
use crate::system::files;
use crate::text;

/// Where clients put their session id in `_meta`.
const SESSION_KEYS: &[&str] = &["sessionId", "vscode.conversationId", "ai.opencode/sessionID"];
const CALL_KEYS: &[&str] = &["claudecode/toolUseId", "callId"];

/// What is fixed when the process starts.
#[derive(Clone, Debug)]
pub struct Launch {
    pub session: Option<SessionId>,
    pub parent: Option<SessionId>,
    pub agent: Option<String>,
    pub folder: PathBuf,
}

/// What came with one call.
#[derive(Debug)]
pub struct Request {
    pub client: Client,
    pub meta: Map<String, Value>,
    /// The client's first root, asked for only when the start folder is in no repository.
    pub root: Option<PathBuf>,
}

impl Launch {
    pub fn resolve(&self, _home: &Home, request: Request) -> Result<Session> {
        let (id, source) = if let Some(id) = &self.session {
            (id.clone(), Source::Flag)
        } else if let Some(id) = request.meta_text(SESSION_KEYS) {
            (id.parse()?, Source::Meta)
        } else if let Some(id) = variable(&request.client) {
            (id.parse()?, Source::Env)
        } else {
            (self.stable_id(&request.client)?, Source::Fallback)
        };
        let thread = request
            .meta_text(&["threadId"])
            .filter(|&thread| Some(thread) != request.meta_text(SESSION_KEYS));
        Ok(Session {
            id,
            source,
            parent: self.parent.clone(),
            name: self.agent.clone(),
            agent_id: thread.map(|thread| text::shorten(thread, 128)),
            tool_call_id: request.meta_text(CALL_KEYS).map(|call| text::shorten(call, 128)),
            folder: request.root.unwrap_or_else(|| self.folder.clone()),
            client: request.client,
        })
    }

    /// The same for one client in one folder, so a desktop client keeps its ledger over restarts.
    fn stable_id(&self, client: &Client) -> Result<SessionId> {
        let name: String = client.name().chars().take(24).collect();
        let whole = format!("{}\0{}", client.name(), self.folder.display());
        format!("{name}-{}", files::digest(whole)).parse()
    }
}

impl Request {
    /// A command typed in a shell, by a person or an agent.
    pub fn from_shell() -> Self {
        Self { client: Client::Shell, meta: Map::new(), root: None }
    }

    fn meta_text(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|&key| self.meta.get(key)?.as_str().filter(|text| !text.is_empty()))
    }
}

fn variable(client: &Client) -> Option<String> {
    // Another client started from Claude's shell inherits Claude's variable, so the name must match.
    let names: &[&str] = match client {
        Client::Claude => &["CLAUDE_CODE_SESSION_ID"],
        Client::Shell => &["CODEX_SESSION_ID", "CLAUDE_CODE_SESSION_ID"],
        _ => &[],
    };
    names.iter().find_map(|name| std::env::var(name).ok().filter(|id| !id.is_empty()))
}
