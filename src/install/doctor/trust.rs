//! Why a client would skip hooks that are set up: they are turned off, or not trusted.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Check;
use crate::error::Result;
use crate::install::document::SettingsFile;
use crate::install::hooks::{self, Installed};
use crate::install::{App, Site};
use crate::text;

pub fn obstacles(
    app: App,
    site: &Site,
    server: &SettingsFile,
    settings: &SettingsFile,
    folder: &Path,
) -> Result<Vec<Check>> {
    let (file, switch, off, untrusted): (_, &[&str], _, _) = match app {
        App::Claude => (settings, &["disableAllHooks"], true, None),
        App::Codex => (server, &["features", "hooks"], false, codex(site, settings)?),
        App::Gemini => (settings, &["hooksConfig", "enabled"], false, gemini(site, folder)?),
        _ => return Ok(Vec::new()),
    };
    let turned_off = (file.get(switch) == Some(off.into())).then(|| {
        let mend = format!("remove `{}` from {}", switch.join("."), file.path.display());
        Check::fail(app.name(), "hooks are turned off", mend)
    });
    Ok(turned_off.into_iter().chain(untrusted).collect())
}

/// Codex keeps a hash of each handler that the user has approved, and silently skips all others.
fn codex(site: &Site, settings: &SettingsFile) -> Result<Option<Check>> {
    let states = codex_states(site)?;
    let is_trusted = |event: &str, hook: &Installed| {
        let label = snake_case(event);
        let state = &states[format!("{}:{label}:{}:{}", settings.path.display(), hook.group, hook.position)];
        state["trusted_hash"] == codex_hash(&label, hook) && state["enabled"] != false
    };
    let is_skipped =
        |event: &&&str| hooks::installed(settings, event).iter().any(|hook| !is_trusted(event, hook));
    let skipped: Vec<&&str> = App::Codex.events().iter().filter(is_skipped).collect();
    Ok((!skipped.is_empty()).then(|| skipped_by_codex(&text::list(&skipped, 3))))
}

/// A plugin's hashes cover its files too, so this sees only whether it was ever approved.
pub fn codex_plugin(site: &Site) -> Result<Option<Check>> {
    let states = codex_states(site)?;
    let is_approved = states.as_object().into_iter().flatten().any(|(key, _)| key.starts_with("worktally@"));
    Ok((!is_approved).then(|| skipped_by_codex("the plugin's")))
}

fn codex_states(site: &Site) -> Result<Value> {
    let config = SettingsFile::open(&App::Codex.folder(site).join("config.toml"), None)?;
    Ok(config.get(&["hooks", "state"]).unwrap_or_default())
}

fn skipped_by_codex(hooks: &str) -> Check {
    let finding = format!("these hooks are not trusted, so Codex skips them: {hooks}");
    Check::fail("codex", finding, "start codex and approve them with /hooks")
}

fn codex_hash(label: &str, hook: &Installed) -> String {
    let mut handler = json!({"async": false, "timeout": 600});
    for (key, value) in hook.handler.as_object().into_iter().flatten() {
        handler[key] = value.clone();
    }
    let mut identity = json!({"event_name": label, "hooks": [handler]});
    if let Some(matcher) = &hook.matcher {
        identity["matcher"] = matcher.clone();
    }
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}

fn snake_case(event: &str) -> String {
    let parts =
        event.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    parts.skip(1).collect()
}

/// Gemini starts no server in a folder that the user has not trusted.
fn gemini(site: &Site, folder: &Path) -> Result<Option<Check>> {
    let open = |name: &str| SettingsFile::open(&App::Gemini.folder(site).join(name), None);
    if open("settings.json")?.get(&["security", "folderTrust", "enabled"]) == Some(false.into()) {
        return Ok(None);
    }
    let rules = open("trustedFolders.json")?.get(&[]).unwrap_or_default();
    let covers = |(path, level): &(&String, &Value)| {
        let path = Path::new(path);
        folder.starts_with(path.parent().filter(|_| *level == "TRUST_PARENT").unwrap_or(path))
    };
    let nearest = rules.as_object().into_iter().flatten().filter(covers).max_by_key(|(path, _)| path.len());
    let finding = format!("{} is not a trusted folder, so Gemini runs no server there", folder.display());
    let is_trusted = nearest.is_some_and(|(_, level)| level != "DO_NOT_TRUST");
    Ok((!is_trusted).then(|| Check::warn("gemini", finding, "start gemini there and trust the folder")))
}
