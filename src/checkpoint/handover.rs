//! Lets a hook hand its step to a running server, which watches the files, and return at once.
//!
//! Of the servers that share a home folder, the one that holds a lock listens. When it ends, the
//! kernel gives the lock to the next.

use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::capture::{Author, step_for_hook};
use crate::error::{IoContext, Result};
use crate::ledger::{self, SessionRecord};
use crate::session::Session;
use crate::settings::Home;
use crate::system::files;

const MOST_BYTES: u64 = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Step {
    author: Author,
    folder: PathBuf,
    label: Option<String>,
}

/// Whether a server took the step. If not, the caller captures it with [`super::auto_step`].
pub fn send(home: &Home, session: &Session, folder: &Path, label: Option<&str>) -> bool {
    let step =
        Step { author: Author::of(session), folder: folder.to_owned(), label: label.map(str::to_owned) };
    let deliver = || {
        let message = serde_json::to_vec(&step).ok().filter(|message| message.len() as u64 <= MOST_BYTES)?;
        let mut server = UnixStream::connect(socket(home)).ok()?;
        server.set_write_timeout(Some(PATIENCE)).and_then(|()| server.write_all(&message)).ok()
    };
    // A ledger's first line fixes the session's parent, which only the session itself can tell.
    ledger::is_started(home, &session.id) && deliver().is_some()
}

pub(super) fn listen(home: &Home) {
    let home = home.clone();
    std::thread::spawn(move || {
        serve(&home).inspect_err(|error| tracing::info!("hooks capture alone: {}", error.message))
    });
}

fn serve(home: &Home) -> Result<()> {
    let socket = socket(home);
    let lock = files::open_append(&socket.with_extension("lock"))?;
    lock.lock().cannot("lock", &socket)?;
    let _ = std::fs::remove_file(&socket);
    for hook in UnixListener::bind(&socket).cannot("listen on", &socket)?.incoming() {
        let (hook, home) = (hook.cannot("listen on", &socket)?, home.clone());
        std::thread::spawn(move || {
            take(&home, hook).inspect_err(|error| tracing::warn!("no step: {}", error.message))
        });
    }
    Ok(())
}

fn take(home: &Home, hook: UnixStream) -> Result<()> {
    let mut message = Vec::new();
    // macOS refuses the option once the hook has hung up, and then reading cannot block.
    let _ = hook.set_read_timeout(Some(PATIENCE));
    hook.take(MOST_BYTES).read_to_end(&mut message).cannot("read", &socket(home))?;
    let Step { author, folder, label } = serde_json::from_slice(&message).cannot("read", &socket(home))?;
    let session = SessionRecord::bare(author.session.clone());
    step_for_hook(home, &author, &folder, label, &|entry| ledger::append(home, &session, vec![entry]))
}

/// Named by version, so that a hook never speaks to a server of another release.
fn socket(home: &Home) -> PathBuf {
    home.join(concat!("run/", env!("CARGO_PKG_VERSION"), ".sock"))
}
