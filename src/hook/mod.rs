//! Follows an agent through its client's hooks: its session, its turns, its worktrees and PRs.
//!
//! A hook needs no server, and never fails: its trouble goes to a log that `doctor` reads. After
//! a tool call it normally runs no git and reads no ledger.

pub mod background;
mod event;
mod isolation;
mod summary;
#[cfg(test)]
mod tests;
mod tool_call;
mod touch;
pub mod trouble;
mod turn;
mod visit;

use std::io::Read;
use std::path::PathBuf;

use serde_json::json;

use self::background::Task;
use self::event::{Event, Kind};
use self::tool_call::{Outcome, ToolCall};
use crate::error::Result;
use crate::observer::Finished;
use crate::ops::{self, Call};
use crate::session::{Activity, Binding, CallNote, Client, Launch, Session, Source};
use crate::settings::Home;

/// One event's view of its session.
struct Hook {
    call: Call,
    activity: Activity,
}

/// Handles the event in `input`, and returns what the client should be told.
pub fn run(home: &Home, client: Client, launch: Launch, input: impl Read) -> Result<Option<String>> {
    let Some(event) = Event::read(input)? else { return Ok(None) };
    let mut hook = Hook::new(home, client, launch, &event)?;
    let is_subagent = event.agent_id.is_some();
    match event.kind {
        Kind::SessionStart => return hook.start_session(),
        Kind::Prompt { by_person, turn_id } if !is_subagent => {
            hook.bind()?;
            turn::begin(&mut hook, by_person, turn_id)?;
        }
        Kind::Prompt { .. } | Kind::SubagentStart => {
            let here = touch::folder(&hook.call.session.folder);
            visit::enter(&mut hook, &[here])?;
        }
        Kind::BeforeTool(tool) => hook.before_tool(&tool)?,
        Kind::AfterTool(tool, outcome) => hook.after_tool(&tool, &outcome)?,
        Kind::Stop { resumed } if !is_subagent => turn::end(&mut hook, resumed)?,
        Kind::Stop { .. } => visit::leave(&mut hook)?,
        Kind::SessionEnd => hook.activity.end(home),
        Kind::WorktreeCreate { name } => {
            return Ok(Some(isolation::provide(&hook.call, &name)?.display().to_string()));
        }
        Kind::WorktreeRemove { path } => isolation::take_back(&hook.call, &path)?,
    }
    Ok(None)
}

impl Hook {
    fn new(home: &Home, client: Client, launch: Launch, event: &Event) -> Result<Self> {
        // Finding the client's process is too slow to do around each tool call.
        let is_start = matches!(event.kind, Kind::SessionStart | Kind::Prompt { .. });
        let activity = match Activity::read(home, &event.session).filter(|_| !is_start) {
            Some(activity) => activity,
            None => {
                Activity::refresh(home, &event.session, Launch { folder: event.folder.clone(), ..launch })?
            }
        };
        let session = Session {
            id: activity.session_id().clone(),
            source: Source::Hook,
            parent: activity.launch.parent.clone(),
            name: activity.launch.agent.clone(),
            agent_id: event.agent_id.clone(),
            tool_call_id: event.tool_call_id.clone(),
            client,
            folder: event.folder.clone(),
        };
        Ok(Self { call: Call::new(home.clone(), session), activity })
    }

    fn start_session(&self) -> Result<Option<String>> {
        self.survive(self.bind());
        self.survive(Task::Tidy.detach(&self.call.session));
        let reply = |context: String| json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": context}});
        Ok(summary::of_session(&self.call).map(|context| reply(context).to_string()))
    }

    /// Tells the client's server, and commands in its shell, which session they are in.
    fn bind(&self) -> Result<()> {
        self.activity
            .process
            .map_or(Ok(()), |client| Binding::bind(&self.call.home, client, &self.call.session))
    }

    fn before_tool(&mut self, tool: &ToolCall) -> Result<()> {
        if tool.needs_note() {
            self.survive(CallNote::leave(&self.call.home, &self.call.session));
        }
        if tool.is_ours() && self.call.session.tool_call_id.is_none() {
            self.survive(self.bind());
        }
        if let Some(prompt) = tool.isolated_prompt() {
            self.survive(isolation::announce(&self.call, prompt));
        }
        let touches = touch::before(tool, &self.call.session.folder);
        let entered = visit::enter(self, &touches);
        turn::prepare(self, &touches).and(entered)
    }

    fn after_tool(&mut self, tool: &ToolCall, outcome: &Outcome) -> Result<()> {
        self.call.tool.clone_from(&tool.name);
        let Call { home, session, .. } = &self.call;
        let note = session.tool_call_id.as_deref().filter(|_| tool.needs_note());
        let note = note.and_then(|call_id| CallNote::take(home, call_id));
        let served = tool.is_ours() || note.as_ref().is_some_and(|note| note.served);
        // Claude Code reports the folder that a command ended in.
        let folder: PathBuf = note.map_or_else(|| session.folder.clone(), |note| note.folder);
        if !served {
            let observe =
                |finished: &Finished<'_>| ops::observe::hooked(&self.call, &tool.start(&folder), finished);
            self.survive(tool.as_finished(outcome, observe));
        }
        if tool.isolated_prompt().is_some() {
            self.survive(isolation::withdraw(&self.call));
        }
        let mut touches = touch::all(tool, &folder);
        touches.extend(outcome.worktree.as_deref().map(touch::new_worktree));
        let entered = visit::enter(self, &touches);
        turn::step(self, tool, &touches).and(entered)
    }

    /// Logs the failure of one part, so that the others still happen.
    fn survive(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            trouble::log(&self.call.home, &error);
        }
    }
}
