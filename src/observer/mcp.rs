//! Calls to the pull-request tools of a GitHub MCP server.

use serde_json::Value;

use super::sighting::{Sighting, Sightings};
use super::{Finished, links, objects};
use crate::ledger::pr::PrState;
use crate::pr_key::RepoKey;

/// Tools about pull requests that do not say so in their name.
const ALSO_PR_TOOLS: &[&str] = &[
    "add_comment_to_pending_review",
    "request_copilot_review",
    "resolve_review_thread",
    "unresolve_review_thread",
];

/// `None` for a tool that is not about pull requests.
pub fn observe(host: &str, name: &str, call: &Finished<'_>) -> Option<Sightings> {
    let assigns_copilot = name.starts_with("assign_copilot_to_issue");
    if !name.contains("pull_request") && !assigns_copilot && !ALSO_PR_TOOLS.contains(&name) {
        return None;
    }
    let mut seen = Sightings::default();
    if call.is_error {
        return Some(seen);
    }
    let input = call.input;
    let repo = || RepoKey::new(host, input["owner"].as_str()?, input["repo"].as_str()?);
    let target = number(&input["pullNumber"]).or_else(|| number(&input["pull_number"]));
    // Further blocks of text may follow the value.
    let reply = || serde_json::Deserializer::from_str(call.output).into_iter().next()?.ok();
    let reply = || -> Value { reply().unwrap_or_default() };
    let read = |reply: &Value| objects::read(reply, &|number| repo()?.pr(number.or(target)?));
    let mut found = match name {
        "create_pull_request" => {
            let mut made = read(&reply());
            if made.is_empty() {
                made.extend(repo().and_then(|repo| only_link(call.output, &repo)));
            }
            made.into_iter().map(|pr| pr.created_if(true)).collect()
        }
        "pull_request_read" if input["method"] == "get" => read(&reply()),
        "get_pull_request" | "merge_pull_request" | "list_pull_requests" => read(&reply()),
        // A search spans repositories, so a bare number names nothing.
        "search_pull_requests" => objects::read(&reply(), &|_| None),
        "create_pull_request_with_copilot" => {
            Sightings::unless_flood(links::all(call.output).map(Sighting::of)).into_vec()
        }
        _ if name.starts_with("update_pull_request") => read(&reply()),
        _ if assigns_copilot => read(&reply()["pull_request"]),
        _ => Vec::new(),
    };
    if hides_merges(input) {
        for pr in &mut found {
            pr.facts.state.take_if(|state| *state == PrState::Closed);
        }
    }
    seen.extend(found);
    let unnamed = target.filter(|&target| seen.numbers().all(|number| number != target));
    seen.extend(unnamed.and_then(|number| repo()?.pr(number)).map(Sighting::of));
    Some(seen)
}

/// The PR of `repo` in an answer in prose, unless it names several.
fn only_link(output: &str, repo: &RepoKey) -> Option<Sighting> {
    let mut keys = links::all(output).filter(|key| key.repo() == repo);
    let first = keys.next()?;
    keys.all(|key| key == first).then(|| Sighting::of(first))
}

/// The server takes 12, 12.0 and "12".
fn number(value: &Value) -> Option<u64> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number.fract() == 0.0).then_some(number as u64)
}

/// Whether `fields` left out what tells a merged PR from a closed one.
fn hides_merges(input: &Value) -> bool {
    let fields: Vec<&str> = super::strings(&input["fields"]).collect();
    !fields.is_empty() && !fields.iter().any(|field| field.contains("merged_at") || *field == "pull_request")
}
