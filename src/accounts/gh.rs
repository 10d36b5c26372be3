//! Asks gh for its accounts and their tokens. Without gh there are simply none.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{hosts, variable};
use crate::settings::Home;
use crate::system::{Cancel, files, process};

const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize)]
pub struct Login {
    pub host: String,
    pub login: String,
    active: bool,
}

#[derive(Deserialize)]
struct AuthStatus {
    hosts: BTreeMap<String, Vec<Login>>,
}

/// Active accounts first. gh makes a request for each, so the list is kept until gh's own changes.
pub fn logins(home: &Home) -> Vec<Login> {
    let (cache, version) = (home.cache().join("gh-logins.json"), hosts_file());
    let cached = std::fs::read(&cache).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    if let Some((seen, logins)) = cached
        && Some(seen) == version
    {
        return logins;
    }
    let status =
        run(&["auth", "status", "--json", "hosts"]).and_then(|json| serde_json::from_str(&json).ok());
    let Some(AuthStatus { hosts }) = status else { return Vec::new() };
    let mut logins: Vec<Login> = hosts.into_values().flatten().filter(|one| !one.login.is_empty()).collect();
    logins.iter_mut().for_each(|login| login.host.make_ascii_lowercase());
    logins.sort_by_key(|login| !login.active);
    if let Some(bytes) = version.and_then(|version| serde_json::to_vec(&(version, &logins)).ok()) {
        // Reads must work where we may not write.
        let _ = files::replace(&cache, &bytes);
    }
    logins
}

pub fn token(host: &str, login: Option<&str>) -> Option<String> {
    let user = login.into_iter().flat_map(|login| ["--user", login]);
    run(&Vec::from_iter(["auth", "token", "--hostname", host].into_iter().chain(user)))
}

/// The file that every login, logout and switch rewrites, and when that last happened.
fn hosts_file() -> Option<(PathBuf, SystemTime)> {
    let xdg =
        || variable("XDG_CONFIG_HOME").map(PathBuf::from).or(Some(std::env::home_dir()?.join(".config")));
    let folder = variable("GH_CONFIG_DIR").map(PathBuf::from).or_else(|| Some(xdg()?.join("gh")))?;
    let path = folder.join("hosts.yml");
    let modified = path.metadata().ok()?.modified().ok()?;
    Some((path, modified))
}

fn run(args: &[&str]) -> Option<String> {
    let mut gh = Command::new("gh");
    // gh hands out the enterprise variables for any host at all, and colours JSON when told to.
    for name in
        hosts::CLOUD_TOKENS.iter().chain(&hosts::SERVER_TOKENS).chain(&["CLICOLOR_FORCE", "GH_FORCE_TTY"])
    {
        gh.env_remove(name);
    }
    gh.args(args).env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1");
    let output = process::run(&mut gh, b"", DEADLINE, &Cancel::default()).ok()?;
    let said = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (output.status.success() && !said.is_empty()).then_some(said)
}
