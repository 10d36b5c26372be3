//! Checkpoints, newest first.

use std::collections::BTreeSet;

use super::{Facts, Fit, Group, Phrase, Row, Sheet, Tone};
use crate::checkpoint::Kind;
use crate::ops::checkpoint::list::Listed;
use crate::ops::overview::short_id;
use crate::ops::overview::timeline::Moment;
use crate::text;

/// How many files a row names.
const MOST_FILES: usize = 3;

/// Those of one work tree. Threads are named if there are several.
pub fn sheet(listed: &[Listed]) -> Sheet {
    let threads: BTreeSet<&str> = listed.iter().map(|one| one.checkpoint.thread.as_str()).collect();
    let thread = |Listed { checkpoint, .. }: &Listed| match threads.len() {
        1 => Phrase::default(),
        _ => Phrase::new(Tone::Name, &checkpoint.thread).or_short(short_id::of(&checkpoint.thread, &threads)),
    };
    table(("Thread", Fit::Whole), listed.iter().map(|one| (one, thread(one))))
}

/// Those of many work trees.
pub fn timeline(moments: &[Moment]) -> Sheet {
    table(("Where", Fit::Squeezed), moments.iter().map(|moment| (&moment.listed, place(moment))))
}

fn table<'a>(place: (&'static str, Fit), listed: impl Iterator<Item = (&'a Listed, Phrase)>) -> Sheet {
    let columns = [
        ("ID", Fit::Whole),
        ("When", Fit::Whole),
        place,
        ("Label", Fit::Squeezed),
        ("Changed", Fit::Squeezed),
        ("Agent", Fit::Optional),
    ];
    let row = |(index, (listed, place)): (usize, (&Listed, Phrase))| {
        let (age, agent) =
            (Phrase::age(listed.checkpoint.at), Phrase::maybe(listed.checkpoint.agent.as_ref()));
        Row { index, cells: vec![id(listed), age, place, label(listed), files(listed), agent] }
    };
    Sheet::new(
        &columns,
        vec![Group { title: Phrase::default(), rows: listed.enumerate().map(row).collect() }],
    )
}

pub fn facts(moment: &Moment) -> Facts {
    let checkpoint = &moment.listed.checkpoint;
    let mut facts = vec![
        ("Checkpoint", Phrase::new(Tone::Strong, format!("{} ({:.12})", checkpoint.id, checkpoint.commit))),
        ("Label", label(&moment.listed)),
        ("When", Phrase::age(checkpoint.at)),
        ("Work tree", Phrase::path(&moment.record.root)),
        ("Thread", Phrase::plain(&checkpoint.thread)),
        ("Agent", Phrase::maybe(checkpoint.agent.as_ref())),
        ("Tool call", Phrase::maybe(checkpoint.tool_call_id.as_ref())),
    ];
    facts.retain(|(_, phrase)| !phrase.is_empty());
    facts
}

pub fn id(listed: &Listed) -> Phrase {
    let tone = match listed.checkpoint.id.kind {
        Kind::Turn => Tone::Strong,
        Kind::Step => Tone::Plain,
        Kind::Safety => Tone::Pending,
    };
    Phrase::new(tone, listed.checkpoint.id)
}

pub fn label(listed: &Listed) -> Phrase {
    Phrase::maybe(listed.checkpoint.label.as_ref())
}

pub fn files(listed: &Listed) -> Phrase {
    if listed.files.is_empty() {
        Phrase::quiet("no changes")
    } else {
        Phrase::plain(text::list(&listed.files, MOST_FILES))
    }
}

/// The repository and the branch.
pub fn place(moment: &Moment) -> Phrase {
    match &moment.listed.checkpoint.branch {
        Some(branch) => Phrase::plain(format!("{} {branch}", Phrase::folder(&moment.record.repo))),
        None => Phrase::folder(&moment.record.root),
    }
}
