//! The view's state, and what each key does to it. No I/O: work is handed back as a [`Job`].
//!
//! A job that changes files starts only from a `y` to a question that names its target.

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::board::{Board, Tab};
use super::jobs::{Dialog, Job, Outcome, Revert};
use crate::present::diff::Diff;
use crate::present::{Phrase, Sheet, Tone};

pub struct App {
    pub scope: Phrase,
    pub board: Board,
    pub tab: Tab,
    pub filter: String,
    pub is_typing: bool,
    /// The rows of this tab that pass the filter.
    pub sheet: Sheet,
    /// A place among those rows.
    pub cursor: usize,
    /// The first line of the list that is on screen.
    pub top: usize,
    /// How far a page key moves.
    pub page: usize,
    pub details: Option<Details>,
    pub dialog: Option<Dialog>,
    pub status: Phrase,
    pub is_busy: bool,
    pub has_ended: bool,
}

/// The row under the cursor, opened.
#[derive(Default)]
pub struct Details {
    pub diff: Option<Diff>,
    pub down: usize,
    pub right: u16,
}

impl App {
    pub fn new(scope: Phrase, board: Board) -> Self {
        Self {
            scope,
            sheet: board.sheet(Tab::Worktrees, ""),
            board,
            tab: Tab::Worktrees,
            filter: String::new(),
            is_typing: false,
            cursor: 0,
            top: 0,
            page: 1,
            details: None,
            dialog: None,
            status: Phrase::default(),
            is_busy: false,
            has_ended: false,
        }
    }

    /// The place of the chosen row's subject in the board.
    pub fn chosen(&self) -> Option<usize> {
        self.sheet.rows().nth(self.cursor).map(|row| row.index)
    }

    /// The cursor stays on its subject, wherever that has moved.
    pub fn update(&mut self, board: Board) {
        let subject = self.subject();
        self.board = board;
        self.sheet = self.board.sheet(self.tab, &self.filter);
        let place =
            self.sheet.rows().position(|row| Some(self.board.identity(self.tab, row.index)) == subject);
        self.details.take_if(|_| place.is_none());
        self.cursor = place.unwrap_or(self.cursor).min(self.sheet.rows().count().saturating_sub(1));
    }

    pub fn finish(&mut self, outcome: Outcome) {
        if !matches!(outcome, Outcome::Changes { .. }) {
            (self.is_busy, self.status) = (false, Phrase::default());
        }
        match outcome {
            Outcome::Status(status) => self.status = status,
            Outcome::Dialog(dialog) => (self.dialog, self.is_typing) = (Some(dialog), false),
            Outcome::Changes { commit, diff } => {
                let is_wanted = self.subject() == Some(commit);
                if let Some(details) = self.details.as_mut().filter(|_| is_wanted) {
                    details.diff = Some(diff);
                }
            }
        }
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<Job> {
        let job = if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
            self.has_ended |= key.code == KeyCode::Char('c');
            None
        } else if let Some(dialog) = self.dialog.take() {
            dialog.on_yes.filter(|_| matches!(key.code, KeyCode::Char('y' | 'Y')))
        } else if self.is_typing {
            self.edit_filter(key.code);
            None
        } else {
            self.command(key.code)
        }?;
        if let Some(doing) = job.doing() {
            (self.is_busy, self.status) = (true, Phrase::new(Tone::Pending, doing));
        }
        Some(job)
    }

    fn command(&mut self, key: KeyCode) -> Option<Job> {
        if !self.is_busy {
            self.status = Phrase::default();
        }
        let (page, tabs) = (self.page.cast_signed(), Tab::ALL.len());
        match (key, &mut self.details) {
            (KeyCode::Esc | KeyCode::Enter | KeyCode::Char('q'), Some(_)) => self.details = None,
            (KeyCode::Right | KeyCode::Char('l'), Some(open)) => {
                open.right = open.right.saturating_add(8).min(4096)
            }
            (KeyCode::Left | KeyCode::Char('h'), Some(open)) => open.right = open.right.saturating_sub(8),
            (KeyCode::Char('q'), _) => self.has_ended = true,
            (KeyCode::Esc, _) => self.edit_filter(KeyCode::Esc),
            (KeyCode::Enter, _) => return self.open(),
            (KeyCode::Down | KeyCode::Char('j'), _) => self.step(1),
            (KeyCode::Up | KeyCode::Char('k'), _) => self.step(-1),
            (KeyCode::PageDown | KeyCode::Char(' '), _) => self.step(page),
            (KeyCode::PageUp, _) => self.step(-page),
            (KeyCode::End | KeyCode::Char('G'), _) => self.step(isize::MAX),
            (KeyCode::Home | KeyCode::Char('g'), _) => self.step(isize::MIN),
            (KeyCode::Tab | KeyCode::Right | KeyCode::Char('l'), _) => self.switch(self.tab as usize + 1),
            (KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h'), _) => {
                self.switch(self.tab as usize + tabs - 1)
            }
            (KeyCode::Char(digit @ '1'..='4'), _) => self.switch(digit as usize - '1' as usize),
            (KeyCode::Char('/'), _) => (self.is_typing, self.details) = (true, None),
            (KeyCode::Char('?'), _) => self.dialog = Some(Dialog::keys()),
            (KeyCode::Char('w'), _) => self.dialog = Dialog::warnings(&self.board.overview.snapshot.warnings),
            (KeyCode::Char(letter), _) if !self.is_busy => return self.act(letter),
            _ => {}
        }
        None
    }

    fn act(&mut self, letter: char) -> Option<Job> {
        if letter == 'r' {
            return Some(Job::Refresh);
        }
        let index = self.chosen()?;
        let worktree = || &self.board.overview.snapshot.worktrees[index];
        let revert = |only| Revert { checkpoint: self.board.moments[index].record.clone(), only };
        match (self.tab, letter) {
            (Tab::Worktrees, 'd' | 'D') => self.dialog = Some(Dialog::remove(worktree(), letter == 'D')),
            (Tab::Worktrees, 'v') => self.dialog = Some(Dialog::revive(worktree())),
            (Tab::Checkpoints, 't' | 'u') => return Some(Job::Plan(revert(letter == 'u'))),
            _ => {}
        }
        None
    }

    fn open(&mut self) -> Option<Job> {
        let index = self.chosen()?;
        self.details = Some(Details::default());
        (self.tab == Tab::Checkpoints).then(|| Job::Changes(self.board.moments[index].record.clone()))
    }

    /// Drawing keeps `down` within the text.
    fn step(&mut self, lines: isize) {
        let last = self.sheet.rows().count().saturating_sub(1);
        match &mut self.details {
            Some(details) => details.down = details.down.saturating_add_signed(lines),
            None => self.cursor = self.cursor.saturating_add_signed(lines).min(last),
        }
    }

    fn switch(&mut self, tab: usize) {
        self.tab = Tab::ALL[tab % Tab::ALL.len()];
        self.relist();
    }

    fn edit_filter(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(letter) => self.filter.push(letter),
            KeyCode::Backspace => drop(self.filter.pop()),
            KeyCode::Esc => (self.filter, self.is_typing) = (String::new(), false),
            _ => return self.is_typing = false,
        }
        self.relist();
    }

    fn relist(&mut self) {
        (self.sheet, self.cursor, self.top, self.details) =
            (self.board.sheet(self.tab, &self.filter), 0, 0, None);
    }

    fn subject(&self) -> Option<String> {
        self.chosen().map(|index| self.board.identity(self.tab, index))
    }
}
