//! Finds the pull requests that a finished tool call touched. `docs/observer.md` has the rules.
//!
//! Does no I/O: the one fact that it may need, a folder's base repository, comes from the caller.

mod gh;
mod gh_output;
mod links;
mod mcp;
mod objects;
pub mod shell;
mod sighting;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;

use self::shell::Script;
pub use self::sighting::Sighting;
use self::sighting::Sightings;
use crate::pr_key::RepoKey;

/// A list or a page that names more pull requests than this is reading matter, not work on them.
const FLOOD: usize = 10;

pub struct Finished<'a> {
    pub tool: Tool<'a>,
    pub input: &'a Value,
    pub output: &'a str,
    pub is_error: bool,
}

#[derive(Clone, Copy)]
pub enum Tool<'a> {
    Shell(&'a Script),
    /// A tool of a GitHub MCP server, by the name that the server gives it.
    GitHub {
        host: &'a str,
        name: &'a str,
    },
    Other,
}

/// The repository that `gh` would pick in a folder, which is given relative to the call's own.
pub type BaseRepo<'a> = &'a dyn Fn(&Path) -> Option<RepoKey>;

/// Each pull request once, in the order found.
pub fn observe(call: &Finished<'_>, base_repo: BaseRepo<'_>) -> Vec<Sighting> {
    let output = without_colour(call.output);
    let call = Finished { output: &output, ..*call };
    let recognised = match call.tool {
        Tool::Shell(script) => gh_output::observe(&gh::runs(script), &call, base_repo),
        Tool::GitHub { host, name } => mcp::observe(host, name, &call),
        Tool::Other => None,
    };
    recognised.unwrap_or_else(|| mentioned(&call)).into_vec()
}

/// Every string inside a JSON value.
pub fn strings(value: &Value) -> Box<dyn Iterator<Item = &str> + '_> {
    match value {
        Value::String(text) => Box::new([text.as_str()].into_iter()),
        Value::Array(items) => Box::new(items.iter().flat_map(strings)),
        Value::Object(fields) => Box::new(fields.values().flat_map(strings)),
        _ => Box::new(std::iter::empty()),
    }
}

fn mentioned(call: &Finished<'_>) -> Sightings {
    if call.is_error {
        return Sightings::default();
    }
    let mut seen = Sightings::unless_flood(strings(call.input).flat_map(links::all).map(Sighting::of));
    seen.extend(Sightings::unless_flood(links::all(call.output).map(Sighting::of)).into_vec());
    seen
}

fn without_colour(output: &str) -> Cow<'_, str> {
    if !output.contains('\x1b') {
        return output.into();
    }
    // Stripping would drop the tabs too, and gh separates its columns with them.
    output.split('\t').map(strip_ansi_escapes::strip_str).collect::<Vec<_>>().join("\t").into()
}
