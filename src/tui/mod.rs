//! The full-screen view. It acts only through the tools, so it has their refusals, and it gives the
//! terminal back however it ends.
//!
//! `app` turns keys into jobs, `jobs` runs them off this thread, and `draw` shows the state.

mod app;
mod board;
mod draw;
mod jobs;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::io::IsTerminal;
use std::panic::{self, AssertUnwindSafe};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::Signals;

use self::app::App;
use self::board::Board;
use self::jobs::{Job, Outcome};
use crate::error::{Error, IoContext, Result};
use crate::ledger::Scope;
use crate::ops::Call;
use crate::ops::overview::Live;
use crate::present;
use crate::system::process;

/// Edits in a worktree and the passing of time write no ledger, so they need a timer.
const TIMER: Duration = Duration::from_secs(5);
/// The least pause between two reads, so that busy agents cannot keep the view busy too.
const PAUSE: Duration = Duration::from_millis(200);

enum Message {
    Input(Event),
    Read(Box<Board>),
    Done(Box<Outcome>),
    End,
    Crash(Box<dyn Any + Send>),
}

pub fn run(call: Call, scope: Scope) -> Result<()> {
    if !std::io::stdout().is_terminal() {
        let hint = "in a script, use `worktally worktrees`, `prs` or `sessions`";
        return Err(Error::invalid("the TUI needs a terminal", hint));
    }
    let (messages, inbox) = mpsc::channel();
    let (changed, changes) = mpsc::channel();
    let notify = changed.clone();
    let live = Live::watch(call.clone(), scope.clone(), move || notify.send(()).unwrap_or_default());
    let app = App::new(present::scope(&scope), Board::read(&live));
    let mut signals =
        Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM]).cannot("use", "the terminal".as_ref())?;
    spawn(&messages, move |messages| drop(signals.forever().next().map(|_| messages.send(Message::End))));
    spawn(&messages, move |messages| keep_reading(&live, &changes, messages));

    let mut workers = Vec::new();
    let start = |job: Job| {
        let (call, scope, changed, changes_files) =
            (call.clone(), scope.clone(), changed.clone(), job.changes_files());
        let worker = spawn(&messages, move |messages| {
            let _ = messages.send(Message::Done(job.run(&call, &scope).into()));
            let _ = changed.send(());
        });
        workers.extend(changes_files.then_some(worker));
    };
    // This also restores the terminal before a panic is printed.
    let shown = ratatui::try_init().and_then(|terminal| {
        spawn(&messages, forward_input);
        show(terminal, app, &inbox, start)
    });
    let _ = ratatui::try_restore();
    // What the person confirmed is finished, even if they leave at once.
    workers.into_iter().for_each(|worker| drop(worker.join()));
    process::end_all();
    shown.cannot("use", "the terminal".as_ref())
}

fn show(
    mut terminal: DefaultTerminal,
    mut app: App,
    inbox: &Receiver<Message>,
    mut start: impl FnMut(Job),
) -> std::io::Result<()> {
    while !app.has_ended {
        terminal.draw(|frame| draw::screen(frame, &mut app))?;
        for message in inbox.recv().into_iter().chain(inbox.try_iter()) {
            match message {
                Message::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => {
                    app.press(key).into_iter().for_each(&mut start);
                }
                Message::Input(_) => {}
                Message::Read(board) => app.update(*board),
                Message::Done(outcome) => app.finish(*outcome),
                Message::End => app.has_ended = true,
                Message::Crash(cause) => panic::resume_unwind(cause),
            }
        }
    }
    Ok(())
}

/// A thread that ends the view if it panics, since the panic has already left full screen.
fn spawn(
    messages: &Sender<Message>,
    work: impl FnOnce(&Sender<Message>) + Send + 'static,
) -> thread::JoinHandle<()> {
    let messages = messages.clone();
    thread::spawn(move || {
        if let Err(cause) = panic::catch_unwind(AssertUnwindSafe(|| work(&messages))) {
            let _ = messages.send(Message::Crash(cause));
        }
    })
}

fn forward_input(messages: &Sender<Message>) {
    while event::read().is_ok_and(|event| messages.send(Message::Input(event)).is_ok()) {}
    let _ = messages.send(Message::End);
}

fn keep_reading(live: &Live, changes: &Receiver<()>, messages: &Sender<Message>) {
    while changes.recv_timeout(TIMER) != Err(RecvTimeoutError::Disconnected) {
        changes.try_iter().for_each(drop);
        if messages.send(Message::Read(Box::new(Board::read(live)))).is_err() {
            return;
        }
        thread::sleep(PAUSE);
    }
}
