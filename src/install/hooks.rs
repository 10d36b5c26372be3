//! Our handlers in the `hooks` table, whose shape all three clients share.

use serde_json::{Value, json};

use super::document::SettingsFile;
use super::entry::{self, Change};
use crate::error::Result;

pub struct Hook {
    pub event: &'static str,
    pub command: String,
    /// In the client's own unit.
    pub timeout: u32,
}

/// One of our handlers as it stands in a file.
pub struct Installed {
    pub group: usize,
    pub position: usize,
    pub matcher: Option<Value>,
    pub handler: Value,
    is_alone: bool,
}

impl Hook {
    pub fn install(&self, file: &mut SettingsFile) -> Result<Option<Change>> {
        if let Some(Installed { group, position, .. }) = installed(file, self.event).first() {
            let place = ["hooks", self.event, &group.to_string(), "hooks", &position.to_string(), "command"];
            let is_plain = |command: &str| program(command).is_some() && words(command).len() == 3;
            return entry::set_program(file, &place, &self.command, is_plain);
        }
        let handler = json!({"type": "command", "command": self.command, "timeout": self.timeout});
        file.push(&["hooks", self.event], &json!({"hooks": [handler]}))?;
        Ok(Some(Change::Added {
            place: format!("hooks.{}", self.event),
            value: self.command.as_str().into(),
        }))
    }
}

pub fn uninstall(file: &mut SettingsFile, event: &str) -> Result<Option<Change>> {
    let mut change = None;
    while let Some(Installed { group, position, handler, is_alone, .. }) = installed(file, event).pop() {
        let place = ["hooks", event, &group.to_string(), "hooks", &position.to_string()];
        file.remove(if is_alone { &place[..3] } else { &place })?;
        change = Some(Change::Removed {
            place: format!("hooks.{event}"),
            value: Some(handler["command"].clone()),
        });
    }
    Ok(change)
}

pub fn installed(file: &SettingsFile, event: &str) -> Vec<Installed> {
    let mut found = Vec::new();
    for (group, entry) in file.items(&["hooks", event]).iter().enumerate() {
        let handlers = entry["hooks"].as_array().map_or(&[][..], Vec::as_slice);
        for (position, handler) in handlers.iter().enumerate() {
            if handler["command"].as_str().and_then(program).is_some() {
                let (matcher, handler) = (entry.get("matcher").cloned(), handler.clone());
                found.push(Installed { group, position, matcher, handler, is_alone: handlers.len() == 1 });
            }
        }
    }
    found
}

/// The path of worktally in a command that runs `worktally hook CLIENT`.
pub fn program(command: &str) -> Option<String> {
    words(command).windows(3).find_map(|words| match words {
        [program, verb, _] if verb == "hook" && entry::is_our_program(program) => Some(program.clone()),
        _ => None,
    })
}

fn words(command: &str) -> Vec<String> {
    shlex::split(command).unwrap_or_default()
}
