//! One file's patch as hunks of numbered lines.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Hunk {
    pub header: String,
    pub lines: Vec<Line>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Line {
    pub kind: LineKind,
    pub text: String,
    /// 0 on a side that does not have the line.
    pub old_no: usize,
    pub new_no: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Context,
    Add,
    Del,
    Meta,
}

pub fn parse(patch: &str) -> Vec<Hunk> {
    let mut hunks: Vec<Hunk> = Vec::new();
    // The next line numbers. Outside a hunk there are none, so "--- a/file" is no deleted line.
    let mut next: Option<(usize, usize)> = None;
    for line in patch.split_terminator('\n') {
        if line.starts_with("@@") {
            let mut starts =
                line.split(' ').skip(1).map(|range| range.get(1..)?.split(',').next()?.parse().ok());
            next = starts.next().flatten().zip(starts.next().flatten());
            hunks.push(Hunk { header: line.to_owned(), lines: Vec::new() });
            continue;
        }
        let (Some((old, new)), Some(hunk)) = (next, hunks.last_mut()) else { continue };
        let (kind, text, old_no, new_no) = match line.split_at_checked(1) {
            Some((" ", text)) => (LineKind::Context, text, old, new),
            Some(("+", text)) => (LineKind::Add, text, 0, new),
            Some(("-", text)) => (LineKind::Del, text, old, 0),
            Some(("\\", _)) => (LineKind::Meta, line, 0, 0),
            _ => {
                next = None;
                continue;
            }
        };
        next = Some((old + usize::from(old_no > 0), new + usize::from(new_no > 0)));
        hunk.lines.push(Line { kind, text: text.to_owned(), old_no, new_no });
    }
    hunks
}

impl fmt::Display for Hunk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.header)?;
        let number = |number: usize| if number == 0 { String::new() } else { number.to_string() };
        self.lines.iter().try_for_each(|Line { kind, text, old_no, new_no }| {
            let sign = match kind {
                LineKind::Context => " ",
                LineKind::Add => "+",
                LineKind::Del => "-",
                LineKind::Meta => "",
            };
            writeln!(f, "{:>4} {:>4} {sign}{text}", number(*old_no), number(*new_no))
        })
    }
}
