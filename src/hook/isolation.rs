//! Gives Claude Code the worktrees that it asks for: the one a subagent's prompt names, or a new one.
//!
//! Its request carries neither the prompt nor the call's id. So spawns pass one at a time through
//! a slot: the hook before the call fills it, and the request that follows empties it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::ledger::{Index, Scope};
use crate::ops::worktree::{self, create, remove};
use crate::ops::{Call, Name};
use crate::session::{self, live};

/// A request follows its spawn in well under a second, unless the user is being asked.
const PATIENCE: Duration = Duration::from_secs(5);
/// By then the spawn was denied.
const SLOT_LIFE: SignedDuration = SignedDuration::from_mins(2);

#[derive(Serialize, Deserialize)]
struct Slot {
    call_id: Option<String>,
    worktree: Option<PathBuf>,
    at: Timestamp,
}

/// Fills the slot, once the spawn before this one has emptied it.
pub fn announce(call: &Call, prompt: &str) -> Result<()> {
    let (path, named) = (slot_path(call), named_in(call, prompt));
    let _queue = call.home.lock("spawn", &path)?;
    let call_id = call.session.tool_call_id.clone();
    let is_taken = || {
        live::read(&path).is_some_and(|slot: Slot| {
            slot.call_id != call_id && Timestamp::now().duration_since(slot.at) < SLOT_LIFE
        })
    };
    let start = Instant::now();
    while is_taken() && start.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
    }
    // The next request could then be either spawn's. A new worktree is safer than another's.
    let worktree = named.filter(|_| !is_taken());
    live::write(&path, &Slot { call_id, worktree, at: Timestamp::now() })
}

/// Empties the slot of a spawn that never asked: this call's, or at a turn's end anyone's.
pub fn withdraw(call: &Call) {
    let (path, call_id) = (slot_path(call), &call.session.tool_call_id);
    if live::read(&path).is_some_and(|slot: Slot| call_id.is_none() || slot.call_id == *call_id) {
        live::remove(&path);
    }
}

/// `name` is `agent-ID` for a subagent, and otherwise what the user or the model chose.
pub fn provide(call: &Call, name: &str) -> Result<PathBuf> {
    let (agent, path) = (name.strip_prefix("agent-"), slot_path(call));
    let slot: Option<Slot> = agent.and_then(|_| live::read(&path)).inspect(|_| live::remove(&path));
    if let Some(worktree) = slot.and_then(|slot| slot.worktree) {
        worktree::take(call, &worktree, agent)?;
        return Ok(worktree);
    }
    let input = create::Input {
        // As Claude Code names its own.
        branch: Some(format!("worktree-{name}").parse()?),
        agent: agent.map(str::parse::<Name>).transpose()?,
        ..create::Input::default()
    };
    Ok(create::TOOL.call(call, input)?.worktree.path)
}

/// Removes a worktree that the user left and discarded, saving all of it. A worker's stays.
pub fn take_back(call: &Call, path: &Path) -> Result<()> {
    let index = Index::load(&call.home);
    let only_ours = index.worktree(path).is_some_and(|tracked| {
        let is_caller = |agent: &String| Some(agent) == call.session.name.as_ref();
        tracked.is_live() && tracked.owner == call.session.id && tracked.record.agents.iter().all(is_caller)
    });
    if only_ours && session::users(&call.home, path, &call.session).is_empty() {
        remove::TOOL.call(call, remove::Input { path: path.to_owned(), force: true })?;
    }
    Ok(())
}

/// The first recorded worktree whose path stands in `prompt`.
fn named_in(call: &Call, prompt: &str) -> Option<PathBuf> {
    let user_home = std::env::home_dir().unwrap_or_default();
    let prompt = prompt.replace("~/", &format!("{}/", user_home.display()));
    let goes_on = |rest: &str| {
        rest.trim_start_matches('.').starts_with(|c: char| c.is_alphanumeric() || "-_".contains(c))
    };
    let position = |path: &Path| {
        let mut mentions = prompt.match_indices(path.to_str()?);
        mentions.find(|(at, path)| !goes_on(&prompt[at + path.len()..])).map(|(at, _)| at)
    };
    let live = Index::load(&call.home).worktrees(&Scope::All).into_iter().filter(|tracked| tracked.is_live());
    let named = live.filter_map(|tracked| Some((position(&tracked.record.path)?, tracked.record.path)));
    named.filter(|(_, path)| path.is_dir()).min().map(|(_, path)| path)
}

fn slot_path(call: &Call) -> PathBuf {
    live::Shelf::new(&call.home, "calls").path(format!("spawn-{}", call.session.id.file_stem()))
}
