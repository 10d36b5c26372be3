//! Reads and appends ledger files. An append never reads more than the file's last byte.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{Entry, Record, SessionId, SessionRecord};
use crate::error::{IoContext, Result};
use crate::settings::Home;
use crate::system::{Lock, files};

/// Every readable record of one session, in the order written.
#[derive(Debug)]
pub struct Ledger {
    pub session: SessionRecord,
    pub records: Vec<Record>,
}

/// The part of a file after some offset.
pub(super) struct Tail {
    pub records: Vec<Record>,
    pub damaged: usize,
    pub end: u64,
}

pub(super) fn path(home: &Home, id: &SessionId) -> PathBuf {
    home.sessions().join(format!("{}.jsonl", id.file_stem()))
}

/// Whether the session has a record yet.
pub fn is_started(home: &Home, id: &SessionId) -> bool {
    path(home, id).metadata().is_ok_and(|file| file.len() > 0)
}

/// Writes `entries` durably. `session` becomes the first line if the ledger is new.
pub fn append(home: &Home, session: &SessionRecord, entries: Vec<Entry>) -> Result<()> {
    let path = path(home, &session.id);
    let mut file = files::open_append(&path)?;
    let lock = Lock::exclusive(&file, &path)?;
    let length = file.metadata().cannot("read", &path)?.len();
    let mut bytes = Vec::new();
    if length > 0 {
        let mut last = [0];
        file.read_exact_at(&mut last, length - 1).cannot("read", &path)?;
        if last != *b"\n" {
            // A writer died mid-line. Its torn line stays, and must not swallow ours.
            bytes.push(b'\n');
        }
    }
    let first = (length == 0).then(|| Entry::Session(session.clone()));
    // Stamped under the lock, so that a file's order is the order of its times.
    for record in first.into_iter().chain(entries).map(Record::now) {
        serde_json::to_writer(&mut bytes, &record).cannot("write", &path)?;
        bytes.push(b'\n');
    }
    file.write_all(&bytes).cannot("write", &path)?;
    if length == 0 {
        files::sync_parent(&path)?;
    }
    drop(lock);
    file.sync_data().cannot("sync", &path)
}

pub(super) fn read_from(path: &Path, offset: u64) -> Result<Tail> {
    let mut file = File::open(path).cannot("read", path)?;
    let mut bytes = Vec::new();
    {
        // Otherwise a line that is being written would look torn.
        let _lock = Lock::shared(&file, path)?;
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_to_end(&mut bytes)).cannot("read", path)?;
    }
    let mut tail = Tail { records: Vec::new(), damaged: 0, end: offset + bytes.len() as u64 };
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    for line in text.lines().filter(|line| !line.trim_ascii().is_empty()) {
        match Record::parse(line) {
            Some(record) => tail.records.push(record),
            None => tail.damaged += 1,
        }
    }
    Ok(tail)
}
