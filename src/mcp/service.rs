//! What one `serve` process offers, and how a request becomes a [`Call`].

use std::sync::{Arc, OnceLock};

use tokio::sync::watch;

use crate::error::Result;
use crate::ops::catalogue::Catalogue;
use crate::ops::{Call, Upstream};
use crate::session::{Launch, Request};
use crate::settings::Home;

pub struct Service {
    pub home: Home,
    pub launch: Launch,
    pub catalogue: Catalogue,
    pub read_only: bool,
    /// Set by the proxy, if there is one.
    pub upstream: OnceLock<Arc<dyn Upstream>>,
    closing: watch::Sender<bool>,
}

impl Service {
    pub fn new(home: Home, launch: Launch, catalogue: Catalogue, read_only: bool) -> Self {
        let catalogue = if read_only { catalogue.read_only() } else { catalogue };
        Self {
            home,
            launch,
            catalogue,
            read_only,
            upstream: OnceLock::new(),
            closing: watch::Sender::new(false),
        }
    }

    /// Blocks: resolving a session reads files.
    pub fn call(&self, request: Request) -> Result<Call> {
        let session = self.launch.resolve(&self.home, request)?;
        Ok(Call {
            read_only: self.read_only,
            bounded: true,
            upstream: self.upstream.get().cloned(),
            ..Call::new(self.home.clone(), session)
        })
    }

    /// Cancels every running call.
    pub(super) fn close(&self) {
        self.closing.send_replace(true);
    }

    pub(super) fn is_closing(&self) -> bool {
        *self.closing.borrow()
    }

    pub(super) async fn closed(&self) {
        let _ = self.closing.subscribe().wait_for(|&closing| closing).await;
    }
}
