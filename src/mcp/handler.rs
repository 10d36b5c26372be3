//! Answers MCP requests by running operations. Nothing is set up in `initialize`, because
//! stateless clients never send it.

use std::sync::Arc;

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::roots::{Root, Roots};
use super::{Service, wire};
use crate::error::{Code, Error, Result};
use crate::ops::{AnyTool, Call};
use crate::session::{Client, Request};
use crate::system::Cancel;

type Context = RequestContext<RoleServer>;

pub struct Handler {
    service: Arc<Service>,
    roots: Roots,
}

impl Handler {
    pub fn new(service: Arc<Service>) -> Self {
        Self { roots: Roots::new(service.launch.folder.clone()), service }
    }

    /// Runs blocking work as a call of this request's session, with progress and cancellation.
    async fn run<T: Send + 'static>(
        &self,
        context: &Context,
        root: Option<std::path::PathBuf>,
        work: impl FnOnce(&Call) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let client = Client::named(&context.client_info().map(|client| client.name).unwrap_or_default());
        let request = Request { client, meta: context.meta.0.0.clone(), root };
        let (service, cancel) = (self.service.clone(), Cancel::default());
        let (reporter, mut reports) = tokio::sync::mpsc::unbounded_channel::<String>();
        let mut job = tokio::task::spawn_blocking({
            let cancel = cancel.clone();
            let progress = Arc::new(move |line: &str| drop(reporter.send(line.to_owned())));
            move || work(&Call { cancel, progress, ..service.call(request)? })
        });
        let (mut reported, mut cancelled) = (0.0, false);
        loop {
            tokio::select! {
                biased;
                Some(line) = reports.recv() => {
                    let Some(token) = context.meta.get_progress_token().filter(|_| !cancelled) else { continue };
                    reported += 1.0;
                    let _ = context.peer.notify_progress(ProgressNotificationParam::new(token, reported).with_message(line)).await;
                }
                finished = &mut job => {
                    return finished.map_err(|cause| {
                        Error::new(Code::IoFailed, format!("worktally has a bug: {cause}"), "please report it")
                    })?;
                }
                () = self.cancellation(context), if !cancelled => {
                    cancel.cancel();
                    cancelled = true;
                }
            }
        }
    }

    async fn cancellation(&self, context: &Context) {
        tokio::select! {
            () = context.ct.cancelled() => {}
            () = self.service.closed() => {}
        }
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("worktally", env!("CARGO_PKG_VERSION"));
        // Advice on a tool that is turned off would only mislead.
        let catalogue = &self.service.catalogue;
        let names_a_tool = |line: &&str| catalogue.tools().any(|tool| line.contains(tool.name()));
        let mut lines = include_str!("instructions.md").lines();
        let summary = lines.next().filter(|_| catalogue.tools().next().is_some());
        info.instructions = summary.map(|summary| {
            [summary].into_iter().chain(lines.filter(names_a_tool)).collect::<Vec<&str>>().join("\n")
        });
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.service.catalogue.tools().map(AnyTool::definition).map(typed);
        Ok(ListToolsResult::with_all_items(tools.collect::<Result<_, _>>()?))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = match self.service.catalogue.find(&params.name) {
            Ok(tool) => tool,
            Err(error) => return typed(wire::tool_error(&error)).map(CallToolResponse::Complete),
        };
        let root = match self.roots.first(&context, params.input_responses.as_ref()).await {
            Root::Known(root) => root,
            Root::Ask(question) => return typed(question).map(CallToolResponse::InputRequired),
        };
        let arguments = params.arguments.unwrap_or_default();
        let result = match self.run(&context, root, move |call| tool.call_with_json(call, arguments)).await {
            Ok(reply) => {
                json!({"content": [{"type": "text", "text": reply.text}], "structuredContent": reply.structured})
            }
            Err(error) => wire::tool_error(&error),
        };
        typed(result).map(CallToolResponse::Complete)
    }

    /// rmcp sends a known method here too, when its parameters have the wrong shape.
    async fn on_custom_request(&self, request: CustomRequest, _: Context) -> Result<CustomResult, ErrorData> {
        let method = crate::text::one_line(&request.method, 64);
        let (code, error) = if method == "tools/call" {
            let hint = "send `name` as text and `arguments` as an object";
            (wire::INVALID_PARAMS, Error::invalid("the parameters of tools/call have the wrong shape", hint))
        } else {
            (
                wire::METHOD_NOT_FOUND,
                Error::new(
                    Code::NotFound,
                    format!("cannot serve {method}"),
                    "check the method and its parameters",
                ),
            )
        };
        Err(ErrorData::new(ErrorCode(code), error.to_string(), None))
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        self.roots.forget().await;
    }
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
}
