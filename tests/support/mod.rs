//! What every test stands on: one sandbox, one MCP client, one fake GitHub.

mod client;
pub mod fake_github;
mod repo;
mod sandbox;
mod upstream;

use std::time::{Duration, Instant};

pub use client::{Client, Server};
pub use repo::Repo;
pub use sandbox::{Run, Sandbox};
pub use serde_json::{Value, json};
pub use upstream::{Upstream, mention};

/// Waits for something that happens in the background.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// One field of each object in a list.
#[track_caller]
pub fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array()
        .unwrap_or_else(|| panic!("not a list: {list}"))
        .iter()
        .map(|item| item[field].clone())
        .collect()
}

#[track_caller]
pub fn assert_contains(text: impl AsRef<str>, part: impl AsRef<str>) {
    let (text, part) = (text.as_ref(), part.as_ref());
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Checks a committed, generated file. `UPDATE_GENERATED=1` rewrites it instead.
#[track_caller]
pub fn assert_generated(relative: &str, expected: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(relative);
    if std::env::var_os("UPDATE_GENERATED").is_some() {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, expected).unwrap();
    }
    let found = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(found == expected, "{relative} is out of date; run the tests with UPDATE_GENERATED=1");
}

/// Whether a process exists and is no zombie.
pub fn is_running(pid: impl ToString) -> bool {
    let listed =
        std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap();
    listed.status.success() && !listed.stdout.trim_ascii().starts_with(b"Z")
}
