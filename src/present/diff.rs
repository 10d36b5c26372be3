//! A checkpoint's changes as numbered lines, cut to what a screen or a page can bear.

use super::{Phrase, Tone};
use crate::error::Error;
use crate::ops::checkpoint::hunks::LineKind;
use crate::ops::checkpoint::{FileChange, diff};
use crate::text;

const MOST_FILES: usize = 300;
/// For each file, so that a lock file does not crowd out the rest.
const MOST_LINES: usize = 1000;
const MOST_LINES_IN_ALL: usize = 10_000;
const LONGEST_LINE: usize = 1000;

pub struct Diff {
    pub summary: Phrase,
    pub files: Vec<File>,
    /// Set if something was cut: how to see it all.
    pub rest: Option<Phrase>,
}

pub struct File {
    pub name: Phrase,
    pub adds: Phrase,
    pub dels: Phrase,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub old: Option<usize>,
    pub new: Option<usize>,
    pub text: Phrase,
}

impl Diff {
    pub fn of(changes: &diff::Output) -> Self {
        let (mut room, mut is_cut) = (MOST_LINES_IN_ALL, changes.files.len() > MOST_FILES);
        let mut files = Vec::new();
        for change in changes.files.iter().take(MOST_FILES) {
            let mut all = lines(change);
            let mut lines: Vec<Line> = all.by_ref().take(room.min(MOST_LINES)).collect();
            room -= lines.len();
            if all.next().is_some() {
                is_cut = true;
                lines.push(Line {
                    old: None,
                    new: None,
                    text: Phrase::quiet("… the rest of this file is not shown"),
                });
            }
            let adds = Phrase::new(Tone::Good, format!("+{}", change.adds));
            files.push(File {
                name: name(change),
                adds,
                dels: Phrase::new(Tone::Bad, format!("−{}", change.dels)),
                lines,
            });
        }
        let rest = "This diff is cut short. `worktally checkpoint diff --only ID` prints all of it.";
        Self {
            summary: Phrase::plain(&changes.summary),
            files,
            rest: is_cut.then(|| Phrase::new(Tone::Pending, rest)),
        }
    }

    pub fn failed(error: &Error) -> Self {
        Self { summary: Phrase::new(Tone::Bad, &error.message), files: Vec::new(), rest: None }
    }
}

/// The tone of each line of a patch.
pub fn patch(patch: &str) -> impl Iterator<Item = (Tone, &str)> {
    let mut in_hunk = false;
    patch.lines().map(move |line| {
        in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
        let tone = match line.as_bytes().first() {
            _ if !in_hunk => Tone::Strong,
            Some(b'@') => Tone::Name,
            Some(b'+') => Tone::Good,
            Some(b'-') => Tone::Bad,
            _ => Tone::Plain,
        };
        (tone, line)
    })
}

fn name(change: &FileChange) -> Phrase {
    let FileChange { old, new, .. } = change;
    let notes = [
        serde_json::to_value(change.status).ok().and_then(|status| status.as_str().map(str::to_owned)),
        change.binary.then(|| "binary".to_owned()),
        change.new_mode.map(|mode| format!("mode {mode}")),
    ];
    let notes = text::list(notes.into_iter().flatten().filter(|note| note != "modified"), usize::MAX);
    let path = if old == new { new.clone() } else { format!("{old} → {new}") };
    Phrase::plain(if notes.is_empty() { path } else { format!("{path} ({notes})") })
}

fn lines(change: &FileChange) -> impl Iterator<Item = Line> {
    change.hunks.iter().flatten().flat_map(|hunk| {
        let header = Line { old: None, new: None, text: Phrase::new(Tone::Name, &hunk.header) };
        [header].into_iter().chain(hunk.lines.iter().map(|line| {
            let (tone, sign) = match line.kind {
                LineKind::Context => (Tone::Plain, " "),
                LineKind::Add => (Tone::Good, "+"),
                LineKind::Del => (Tone::Bad, "-"),
                LineKind::Meta => (Tone::Quiet, ""),
            };
            let code = text::shorten(line.text.trim_end_matches('\r'), LONGEST_LINE).replace('\t', "    ");
            let number = |number: usize| (number > 0).then_some(number);
            Line {
                old: number(line.old_no),
                new: number(line.new_no),
                text: Phrase::new(tone, format!("{sign}{code}")),
            }
        }))
    })
}
