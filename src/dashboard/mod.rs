//! A read-only page of every session, served from the binary to this machine alone.
//!
//! Pages are rendered here, where markup is escaped by construction. The script only fetches the
//! same page again when a ledger changes.

mod cards;
mod details;
mod frame;
mod guard;
mod routes;

use std::net::Ipv4Addr;
use std::sync::Arc;

use tokio::net::TcpListener;
use tokio::sync::watch;

use self::guard::Token;
use crate::error::{Code, Error, Result};
use crate::ledger::changes;
use crate::ops::Call;

struct Site {
    call: Call,
    token: Token,
    changes: watch::Receiver<()>,
}

/// Serves until the process ends. `listening` gets the address as soon as it works.
pub fn serve(call: Call, port: u16, listening: impl FnOnce(&str) -> Result<()>) -> Result<()> {
    let failed = |cause: std::io::Error| {
        let message = format!("cannot listen on 127.0.0.1:{port}: {cause}");
        Error::new(Code::IoFailed, message, "choose another --port, or leave it out to get a free one")
    };
    let (changed, changes) = watch::channel(());
    let notify = changed.clone();
    // Without a watcher, the page's own timer still keeps it nearly current.
    let _watcher = changes::watch(&call.home, move || notify.send_replace(()))
        .inspect_err(|error| tracing::warn!("updates will be slow: {}", error.message));
    let site = Arc::new(Site { call, token: Token::new(), changes });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    runtime.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(failed)?;
        listening(&format!(
            "http://{}{}",
            listener.local_addr().map_err(failed)?,
            site.token.link("/", &[])
        ))?;
        axum::serve(listener, routes::all(site)).await.map_err(failed)
    })
}
