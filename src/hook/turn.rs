//! Automatic checkpoints. A work tree is captured before a turn may first change it, after each
//! call that may have, and when the turn ends. Only the captures after calls are not waited for.

use std::path::Path;

use jiff::Timestamp;

use super::background::Task;
use super::tool_call::ToolCall;
use super::touch::{self, Touch};
use super::{Hook, isolation, visit};
use crate::checkpoint::{self, Began, Capture, Kind, WorkTree};
use crate::error::{Code, Result};
use crate::ops::Call;
use crate::session::{Activity, Baseline, Phase, Session, Worker};
use crate::settings::Auto;

/// A prompt that no person wrote wakes the agent, but starts no turn.
pub fn begin(hook: &mut Hook, by_person: bool) -> Result<()> {
    if by_person || hook.activity.phase != Phase::Open {
        hook.activity.update(&hook.call.home, |activity| {
            activity.phase = if by_person { Phase::Open } else { Phase::Idle };
            activity.baselines.clear();
        })?;
    }
    let here = [Touch { writes: by_person, ..touch::folder(&hook.call.session.folder) }];
    let entered = visit::enter(hook, &here);
    prepare(hook, &here).and(entered)
}

/// Captures the work trees that the turn is about to change for the first time.
pub fn prepare(hook: &mut Hook, touches: &[Touch]) -> Result<()> {
    for Touch { root, .. } in touches.iter().filter(|touch| touch.writes) {
        if hook.activity.baselines.contains_key(root) {
            continue;
        }
        let home = &hook.call.home;
        // Parallel calls must all wait for one capture.
        let _lock = home.lock("baseline", root)?;
        hook.activity.reload(home);
        if !hook.activity.baselines.contains_key(root) {
            let baseline = capture_baseline(&hook.call, root).unwrap_or_else(|error| {
                // A failure is not retried before every call of the turn.
                hook.survive(Err(error));
                None
            });
            hook.activity.update(home, |activity| drop(activity.baselines.insert(root.clone(), baseline)))?;
        }
    }
    Ok(())
}

/// Has a step captured beside the agent, by its server if there is one.
pub fn step(hook: &mut Hook, tool: &ToolCall, touches: &[Touch]) -> Result<()> {
    let Call { home, session, .. } = &hook.call;
    for Touch { root, .. } in touches.iter().filter(|touch| touch.writes) {
        if !hook.activity.baselines.contains_key(root) {
            let late = Baseline { checkpoint: None, at: Timestamp::now(), takes_steps: true };
            let add =
                |activity: &mut Activity| _ = activity.baselines.entry(root.clone()).or_insert(Some(late));
            hook.activity.update(home, add)?;
        }
        let label = touch::label(tool);
        let wanted =
            matches!(hook.activity.baselines.get(root), Some(Some(Baseline { takes_steps: true, .. })));
        if wanted && !checkpoint::handover::send(home, session, root, Some(&label)) {
            Task::Step { root: root.clone(), label }.detach(session)?;
        }
    }
    Ok(())
}

pub fn end(hook: &mut Hook, resumed: bool) -> Result<()> {
    isolation::withdraw(&hook.call);
    let mut closes = false;
    hook.activity.update(&hook.call.home, |activity| {
        closes = activity.phase == Phase::Open || activity.phase == Phase::Ended && resumed;
        if closes {
            activity.phase = Phase::Ended;
        }
    })?;
    let baselines = hook.activity.baselines.iter().filter(|_| closes);
    for (root, baseline) in baselines.filter_map(|(root, baseline)| Some((root, baseline.as_ref()?))) {
        hook.survive(capture_turn(&hook.call, root, baseline));
    }
    visit::leave(hook)
}

fn capture_baseline(call: &Call, root: &Path) -> Result<Option<Baseline>> {
    let at = Timestamp::now();
    let Some(tree) = open(call, root)? else { return Ok(None) };
    let (kind, label) = if tree.has_turn(&call.session.id)? {
        (Kind::Step, "before the turn")
    } else {
        (Kind::Turn, "before the first turn")
    };
    // What it holds was changed by someone else, not by the call that is about to run.
    let session = Session { tool_call_id: None, agent_id: None, ..call.session.clone() };
    let capture = Capture { kind, label: Some(label.to_owned()), ..Capture::default() };
    let id = tree.capture(&session, capture, &call.cancel)?.checkpoint.id;
    Ok(Some(Baseline {
        checkpoint: Some(id.to_string()),
        at,
        takes_steps: tree.settings().auto == Auto::Step,
    }))
}

fn capture_turn(call: &Call, root: &Path, baseline: &Baseline) -> Result<()> {
    let Some(tree) = open(call, root)? else { return Ok(()) };
    let began =
        baseline.checkpoint.as_deref().and_then(|id| id.parse().ok()).map(|id| Began { id, at: baseline.at });
    let others =
        Worker::all_in(&call.home, root).into_iter().filter(|worker| worker.session != call.session.id);
    let alongside = others.map(|worker| worker.to_string()).collect();
    let capture = Capture { kind: Kind::Turn, began, alongside, ..Capture::default() };
    tree.capture(&call.session, capture, &call.cancel).map(drop)
}

/// `None` where there are to be no checkpoints, or the turn removed the work tree.
fn open(call: &Call, root: &Path) -> Result<Option<WorkTree>> {
    if !root.is_dir() {
        return Ok(None);
    }
    match WorkTree::for_hook(&call.home, root) {
        Err(error) if error.code == Code::NotAllowed => Ok(None),
        opened => opened,
    }
}
