//! The only code that prints. No escape sequence of a stranger's reaches the terminal.

use std::io::{ErrorKind, Write};

use serde::Serialize;
use tracing::level_filters::LevelFilter;

use crate::error::{Error, IoContext, Result};
use crate::text;

/// Prints text, made inert, as whole lines.
pub fn say(words: impl std::fmt::Display) -> Result<()> {
    write(format!("{}\n", text::inert(words.to_string().trim_end())).as_bytes())
}

pub fn json(value: &impl Serialize) -> Result<()> {
    let mut bytes = serde_json::to_vec_pretty(value).cannot("write", "the result".as_ref())?;
    bytes.push(b'\n');
    write(&bytes)
}

/// Prints bytes as they are. A closed pipe is a quiet end.
pub fn write(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write to", "standard output".as_ref()),
    }
}

/// Tells the person something beside the result, on stderr.
pub fn note(words: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{}", text::inert(words.to_string().trim_end()));
}

pub fn report(error: &Error) {
    note(error);
}

/// Logs at the level in `WORKTALLY_LOG`, by default warnings.
pub fn log_to_stderr() {
    let level =
        std::env::var("WORKTALLY_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::WARN);
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).with_max_level(level);
    log.log_internal_errors(false).init();
}
