//! Runs our rmcp server behind a [`Link`].

use std::convert::Infallible;
use std::sync::Arc;

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};

use super::Service;
use super::handler::Handler;
use super::wire::{self, Link};
use crate::error::Error;

#[derive(Clone)]
struct Json {
    outgoing: UnboundedSender<serde_json::Value>,
    incoming: Arc<Mutex<UnboundedReceiver<serde_json::Value>>>,
}

pub fn start(service: Arc<Service>) -> Link {
    let (link, Link { outgoing, incoming }) = Link::pair();
    let transport = Json { outgoing, incoming: Arc::new(Mutex::new(incoming)) };
    tokio::spawn(async move {
        // rmcp gives up after a bad opening; we wait for a better one.
        while !transport.outgoing.is_closed() {
            match rmcp::serve_server(Handler::new(service.clone()), transport.clone()).await {
                Ok(running) => return drop(running.waiting().await),
                Err(cause) => tracing::debug!("the client's opening failed: {cause}"),
            }
        }
    });
    link
}

impl Transport<RoleServer> for Json {
    type Error = Infallible;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Infallible>> + Send + 'static {
        match serde_json::to_value(message) {
            Ok(message) => drop(self.outgoing.send(message)),
            Err(cause) => tracing::error!("cannot write a message: {cause}"),
        }
        std::future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let mut incoming = self.incoming.lock().await;
        loop {
            let message = incoming.recv().await?;
            match ClientJsonRpcMessage::deserialize(&message) {
                Ok(message) => return Some(message),
                Err(cause) if wire::is_request(&message) => {
                    let error = Error::invalid(
                        format!("this is not an MCP request: {cause}"),
                        "check it against the MCP schema",
                    );
                    let _ = self.outgoing.send(wire::failure(&message["id"], wire::INVALID_REQUEST, &error));
                }
                Err(cause) => tracing::debug!("skipped a message: {cause}"),
            }
        }
    }

    async fn close(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}
