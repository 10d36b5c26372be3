//! The client's first root: the caller's folder when the server was started outside a repository.
#![expect(deprecated, reason = "roots are how editors name their project, whatever newer protocols prefer")]

use std::path::PathBuf;
use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::InputResponses;
use rmcp::service::RequestContext;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OnceCell};

use crate::git::Repository;

const PATIENCE: Duration = Duration::from_secs(3);
const QUESTION: &str = "roots";

pub struct Roots {
    start: PathBuf,
    start_is_in_repository: OnceCell<bool>,
    /// The client's last answer, which may be "none".
    answer: Mutex<Option<Option<PathBuf>>>,
}

pub enum Root {
    Known(Option<PathBuf>),
    /// A stateless client is asked through this result, and then repeats its call.
    Ask(Value),
}

impl Roots {
    pub fn new(start: PathBuf) -> Self {
        Self { start, start_is_in_repository: OnceCell::new(), answer: Mutex::new(None) }
    }

    pub async fn first(
        &self,
        context: &RequestContext<RoleServer>,
        responses: Option<&InputResponses>,
    ) -> Root {
        let has_roots = context.client_capabilities().is_some_and(|client| client.roots.is_some());
        if !has_roots || self.start_is_in_repository().await {
            return Root::Known(None);
        }
        if context
            .protocol_version()
            .is_some_and(|version| version >= rmcp::model::ProtocolVersion::V_2026_07_28)
        {
            // Not remembered: such a client sends no notice when its roots change.
            return match responses {
                Some(responses) => Root::Known(responses.get(QUESTION).and_then(first_folder)),
                None => Root::Ask(
                    json!({"resultType": "input_required", "inputRequests": {QUESTION: {"method": "roots/list"}}}),
                ),
            };
        }
        let mut answer = self.answer.lock().await;
        if answer.is_none() {
            let listed = tokio::time::timeout(PATIENCE, context.peer.list_roots()).await;
            *answer = Some(listed.ok().and_then(Result::ok).and_then(|listed| first_folder(&json!(listed))));
        }
        Root::Known(answer.clone().flatten())
    }

    pub async fn forget(&self) {
        *self.answer.lock().await = None;
    }

    async fn start_is_in_repository(&self) -> bool {
        let start = self.start.clone();
        let look = || async {
            let found = tokio::task::spawn_blocking(move || Repository::find(&start)).await;
            matches!(found, Ok(Ok(Some(_))))
        };
        *self.start_is_in_repository.get_or_init(look).await
    }
}

fn first_folder(listed: &Value) -> Option<PathBuf> {
    url::Url::parse(listed["roots"][0]["uri"].as_str()?).ok()?.to_file_path().ok()?.canonicalize().ok()
}
