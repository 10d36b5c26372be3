//! Whether each client on this machine has our server and hooks, and would really run them.

use std::path::Path;

use clap::ValueEnum;

use super::{Check, trust};
use crate::error::Result;
use crate::install::document::SettingsFile;
use crate::install::entry::SERVER;
use crate::install::{App, Change, Direction, Plan, Site, hooks};
use crate::settings::Home;
use crate::text;

pub fn all(home: &Home, folder: &Path) -> Vec<Check> {
    // Broken settings of our own have been reported already.
    let Ok(user) = Site::of_user(home) else { return Vec::new() };
    let project =
        Site::of_project(home, folder).ok().filter(|site| site.project.as_ref() != Some(&user.user_home));
    let mut checks = Vec::new();
    for &app in App::value_variants() {
        let sites = [&user].into_iter().chain(project.as_ref().filter(|_| app != App::ClaudeDesktop));
        let found = sites.map(|site| installation(app, site, folder));
        let found: Vec<Check> = found
            .flat_map(|found| found.unwrap_or_else(|error| vec![Check::failed(app.name(), error)]))
            .collect();
        let is_plugin = has_plugin(app, &user);
        if !found.is_empty() {
            checks.extend(found);
            let mend = format!("remove the plugin, or run `worktally uninstall {}`", app.name());
            checks.extend(
                is_plugin
                    .then(|| Check::warn(app.name(), "the plugin is there too, so all runs twice", mend)),
            );
        } else if is_plugin {
            checks.push(plugin(app, &user).unwrap_or_else(|error| Check::failed(app.name(), error)));
        } else if app.folder(&user).exists() {
            checks.push(Check::warn(
                app.name(),
                "not set up",
                format!("run `worktally install {}`", app.name()),
            ));
        }
    }
    if checks.is_empty() {
        checks.push(Check::warn(
            "clients",
            "none was found",
            "run `worktally install claude`, `codex` or `gemini`",
        ));
    }
    checks
}

/// Nothing if worktally is not there at all.
fn installation(app: App, site: &Site, folder: &Path) -> Result<Vec<Check>> {
    let files = app.files(site)?;
    let (server, settings) =
        (SettingsFile::open(&files.server, None)?, SettingsFile::open(&files.settings, None)?);
    let handlers = app.events().iter().flat_map(|event| hooks::installed(&settings, event));
    let mut programs: Vec<String> =
        handlers.filter_map(|hook| hooks::program(hook.handler["command"].as_str()?)).collect();
    programs.extend(
        server.get(&[app.server_table(), SERVER, "command"]).and_then(|path| Some(path.as_str()?.to_owned())),
    );
    programs.dedup();
    if programs.is_empty() {
        return Ok(Vec::new());
    }
    let (name, scope) = (app.name(), if site.project.is_some() { " --project" } else { "" });
    let install = format!("run `worktally install {name}{scope}`");
    let gone = programs.iter().filter(|program| which::which(program).is_err());
    let mut checks: Vec<Check> =
        gone.map(|program| Check::fail(name, format!("cannot run {program}"), &install)).collect();
    let plan = Plan::new(app, site, Direction::Install)?;
    checks.extend(plan.flaws.iter().map(|flaw| Check::fail(name, flaw.clone(), "take that out of the file")));
    for (path, changes) in plan.changes() {
        let missing: Vec<&String> = changes
            .iter()
            .filter_map(|change| if let Change::Added { place, .. } = change { Some(place) } else { None })
            .collect();
        let finding = format!("{} lacks {}", path.display(), text::list(&missing, 4));
        if missing.iter().any(|place| place.starts_with("hooks.") || place.ends_with(".command")) {
            checks.push(Check::fail(name, finding, &install));
        } else if !missing.is_empty() {
            checks.push(Check::warn(name, finding, &install));
        }
    }
    checks.extend(trust::obstacles(app, site, &server, &settings, folder)?);
    if checks.is_empty() {
        let what = if app.has_hooks() { "server and hooks" } else { "server" };
        checks.push(Check::ok(name, format!("{what} set up in {}", files.settings.display())));
    }
    Ok(checks)
}

fn plugin(app: App, user: &Site) -> Result<Check> {
    if which::which("worktally").is_err() {
        let mend = format!("put it there, or use `worktally install {}` instead", app.name());
        return Ok(Check::fail(app.name(), "the plugin does not find worktally on PATH", mend));
    }
    let untrusted = if app == App::Codex { trust::codex_plugin(user)? } else { None };
    Ok(untrusted.unwrap_or_else(|| Check::ok(app.name(), "set up as a plugin")))
}

fn has_plugin(app: App, user: &Site) -> bool {
    let lists = |path: &Path, table: &str| {
        let plugins =
            SettingsFile::open(path, None).ok().and_then(|file| file.get(&[table])).unwrap_or_default();
        let mut plugins = plugins.as_object().into_iter().flatten();
        plugins.any(|(name, state)| {
            name.starts_with("worktally@") && *state != false && state["enabled"] != false
        })
    };
    app.files(user).is_ok_and(|files| match app {
        App::Claude => lists(&files.settings, "enabledPlugins"),
        App::Codex => lists(&files.server, "plugins"),
        App::Gemini => app.folder(user).join("extensions/worktally").exists(),
        _ => false,
    })
}
