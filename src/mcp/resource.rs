//! The session's snapshot as an MCP resource, with notices of its changes.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;

use crate::error::Result;
use crate::ledger::{self, Scope};
use crate::ops::{self, Call};
use crate::settings::Home;

pub const URI: &str = "worktally://ledger";
const MIME_TYPE: &str = "application/json";

/// Gathers a burst of writes into one notice.
const SETTLE: Duration = Duration::from_millis(200);

pub fn definition() -> Value {
    let description = "The worktrees and pull requests of this session and its subagents";
    json!({"uri": URI, "name": "ledger", "description": description, "mimeType": MIME_TYPE})
}

pub fn read(call: &Call) -> Result<Value> {
    let snapshot = ops::ledger::snapshot(call, &Scope::Session(call.session.id.clone()), None, false)?;
    Ok(json!({"contents": [{"uri": URI, "mimeType": MIME_TYPE, "text": json!(snapshot).to_string()}]}))
}

/// Any ledger's change counts: one process may serve many sessions, and children write their own.
pub struct Changes {
    written: watch::Receiver<()>,
    _watcher: ledger::changes::Watcher,
}

impl Changes {
    pub fn watch(home: &Home) -> Result<Self> {
        let (sender, written) = watch::channel(());
        Ok(Self { written, _watcher: ledger::changes::watch(home, None, move || sender.send_replace(()))? })
    }

    pub async fn next(&mut self) {
        if self.written.changed().await.is_err() {
            return std::future::pending().await;
        }
        tokio::time::sleep(SETTLE).await;
        self.written.mark_unchanged();
    }
}
