//! Lets a hook hand its step to a running server, which watches the files, and return at once.
//!
//! Of the servers that share a home folder, the one that holds a lock listens. When it ends, the
//! kernel gives the lock to the next. A step counts as taken only once that server has said so: it
//! may be suspended with its client, or on its way out.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{RwLock, mpsc};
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
const ANSWER: Duration = Duration::from_millis(100);
const LAST_STEPS: Duration = Duration::from_secs(10);

/// Whether the server takes steps. Each one under way holds it for reading.
static IS_OPEN: RwLock<bool> = RwLock::new(true);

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
    let socket = socket(home);
    let deliver = move || {
        let message = serde_json::to_vec(&step).ok().filter(|message| message.len() as u64 <= MOST_BYTES)?;
        let mut server = UnixStream::connect(socket).ok()?;
        server.write_all(&message).and_then(|()| server.shutdown(Shutdown::Write)).ok()?;
        server.read_exact(&mut [0]).ok()
    };
    // A ledger's first line fixes the session's parent, which only the session itself can tell.
    ledger::is_started(home, &session.id) && within(ANSWER, deliver).flatten().is_some()
}

/// Finishes the steps that were taken, and leaves later ones to their hooks.
pub fn close() {
    within(LAST_STEPS, || IS_OPEN.write().map(|mut is_open| *is_open = false).is_ok());
}

/// Gives up on `work`, which goes on until the process ends.
fn within<T: Send + 'static>(time: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (done, outcome) = mpsc::channel();
    std::thread::spawn(move || done.send(work()));
    outcome.recv_timeout(time).ok()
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
    (&hook).take(MOST_BYTES).read_to_end(&mut message).cannot("read", &socket(home))?;
    let Step { author, folder, label } = serde_json::from_slice(&message).cannot("read", &socket(home))?;
    let taking = IS_OPEN.try_read().ok().filter(|is_open| **is_open);
    // A hook that is gone has captured by itself, and the files may be someone else's by now.
    if taking.is_none() || (&hook).write_all(&[1]).is_err() {
        return Ok(());
    }
    let session = SessionRecord::bare(author.session.clone());
    step_for_hook(home, &author, &folder, label, &|entry| ledger::append(home, &session, vec![entry]))
}

/// Named by version, so that a hook never speaks to a server of another release.
fn socket(home: &Home) -> PathBuf {
    home.join(concat!("run/", env!("CARGO_PKG_VERSION"), ".sock"))
}
