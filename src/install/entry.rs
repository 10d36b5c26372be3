//! One thing of ours in a client's settings, and how to put it in or take it out.

use std::fmt;
use std::path::Path;

use serde_json::Value;

use super::document::SettingsFile;
use super::hooks::{self, Hook};
use crate::error::Result;

pub enum Entry {
    /// The program of our server's table. All of that table goes with it.
    Server {
        table: &'static str,
        program: String,
    },
    /// A field of our server's table, unless the user has set it.
    Field {
        table: &'static str,
        place: Vec<&'static str>,
        value: Value,
    },
    Items {
        place: Vec<&'static str>,
        values: Vec<String>,
    },
    Hook(Hook),
    /// A key of a file that only we write, unless it is there.
    Own {
        key: &'static str,
        value: Value,
    },
}

pub enum Change {
    Added { place: String, value: Value },
    Updated { place: String, value: Value },
    Removed { place: String, value: Option<Value> },
}

pub const SERVER: &str = "worktally";

impl Entry {
    pub fn install(&self, file: &mut SettingsFile) -> Result<Option<Change>> {
        match self {
            Self::Server { table, program } => {
                set_program(file, &[table, SERVER, "command"], program, is_our_program)
            }
            Self::Field { table, place, value } => {
                add(file, &[&[*table, SERVER], &place[..]].concat(), value)
            }
            Self::Own { key, value } => add(file, &[key], value),
            Self::Items { place, values } => {
                let present = file.items(place);
                let missing: Vec<Value> = values
                    .iter()
                    .map(|value| value.as_str().into())
                    .filter(|value| !present.contains(value))
                    .collect();
                missing.iter().try_for_each(|value| file.push(place, value))?;
                Ok((!missing.is_empty())
                    .then(|| Change::Added { place: place.join("."), value: missing.into() }))
            }
            Self::Hook(hook) => hook.install(file),
        }
    }

    pub fn uninstall(&self, file: &mut SettingsFile) -> Result<Option<Change>> {
        match self {
            Self::Server { table, .. } => remove(file, &[table, SERVER]),
            Self::Field { .. } => Ok(None),
            Self::Own { key, .. } => remove(file, &[key]),
            Self::Items { place, values } => {
                let mut ours: Vec<(usize, Value)> = file.items(place).into_iter().enumerate().collect();
                ours.retain(|(_, item)| values.iter().any(|value| item == value));
                for (position, _) in ours.iter().rev() {
                    file.remove(&[&place[..], &[&position.to_string()]].concat())?;
                }
                let value = Value::from_iter(ours.iter().map(|(_, item)| item.clone()));
                Ok((!ours.is_empty()).then(|| Change::Removed { place: place.join("."), value: Some(value) }))
            }
            Self::Hook(hook) => hooks::uninstall(file, hook.event),
        }
    }
}

fn add(file: &mut SettingsFile, place: &[&str], value: &Value) -> Result<Option<Change>> {
    if file.get(place).is_some() {
        return Ok(None);
    }
    file.set(place, value)?;
    Ok(Some(Change::Added { place: place.join("."), value: value.clone() }))
}

fn remove(file: &mut SettingsFile, place: &[&str]) -> Result<Option<Change>> {
    if file.get(place).is_none() {
        return Ok(None);
    }
    file.remove(place)?;
    // The user may have put a token in it, so it is not shown.
    Ok(Some(Change::Removed { place: place.join("."), value: None }))
}

/// Follows the program when it has moved, but leaves a wrapper of the user's alone.
pub fn set_program(
    file: &mut SettingsFile,
    place: &[&str],
    command: &str,
    is_plain: fn(&str) -> bool,
) -> Result<Option<Change>> {
    let old = file.get(place);
    if old.as_ref().is_some_and(|old| old == command || !old.as_str().is_some_and(is_plain)) {
        return Ok(None);
    }
    let (value, name) = (Value::from(command), place.join("."));
    file.set(place, &value)?;
    Ok(Some(if old.is_some() {
        Change::Updated { place: name, value }
    } else {
        Change::Added { place: name, value }
    }))
}

pub fn is_our_program(program: &str) -> bool {
    Path::new(program).ends_with("worktally")
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added { place, value } => write!(f, "+ {place}: {value}"),
            Self::Updated { place, value } => write!(f, "~ {place}: {value}"),
            Self::Removed { place, value: Some(value) } => write!(f, "- {place}: {value}"),
            Self::Removed { place, value: None } => write!(f, "- {place}"),
        }
    }
}
