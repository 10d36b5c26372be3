//! Draws the state. Only phrases reach the screen, so strangers' text is already inert.

use ratatui::Frame;
use ratatui::crossterm::style::Colored;
use ratatui::layout::{Constraint, Layout, Margin, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph, Wrap};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::app::App;
use super::board::Tab;
use super::jobs::Dialog;
use crate::present::diff::Diff;
use crate::present::{Facts, Phrase, Sheet, Tone};
use crate::text;

const LABEL_WIDTH: usize = 13;

pub fn screen(frame: &mut Frame<'_>, app: &mut App) {
    let [top, _, body, bottom] = frame.area().layout(&Layout::vertical([
        Constraint::Length(1),
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ]));
    let body = body.inner(Margin::new(1, 0));
    app.page = usize::from(body.height).saturating_sub(2).max(1);
    between(frame, top, tabs(app), totals(app));
    match app.chosen() {
        None => frame.render_widget(Paragraph::new(emptiness(app)).wrap(Wrap { trim: true }), body),
        Some(index) if app.details.is_some() => details(frame, body, app, index),
        Some(_) => list(frame, body, app),
    }
    between(frame, bottom, hints(app), position(app));
    if let Some(open) = &app.dialog {
        dialog(frame, open);
    }
}

/// `right` is left out where both do not fit.
fn between(frame: &mut Frame<'_>, area: Rect, left: Line<'_>, right: Line<'_>) {
    if left.width() + right.width() < usize::from(area.width) {
        frame.render_widget(right.right_aligned(), area);
    }
    frame.render_widget(left, area);
}

fn tabs(app: &App) -> Line<'static> {
    let tab = |tab: Tab| {
        let title = Span::raw(format!(" {} {} ", tab.title(), app.board.count(tab)));
        [if tab == app.tab { title.bold().reversed() } else { title }, Span::raw(" ")]
    };
    Tab::ALL.into_iter().flat_map(tab).collect()
}

fn totals(app: &App) -> Line<'static> {
    let snapshot = &app.board.overview.snapshot;
    let (failing, warnings) = (snapshot.counts.failing_checks, snapshot.warnings.len());
    let parts = [
        (warnings > 0)
            .then(|| Phrase::new(Tone::Pending, format!("{} (w)  ", text::count(warnings, "warning")))),
        (failing > 0).then(|| Phrase::new(Tone::Bad, format!("{failing} failing "))),
    ];
    parts.iter().flatten().map(span).collect()
}

fn hints(app: &App) -> Line<'static> {
    if app.is_typing {
        return Line::from_iter([" /".bold(), span(&Phrase::plain(&app.filter)), " ".reversed()]);
    }
    if !app.status.is_empty() {
        return Line::from_iter([" ".into(), span(&app.status)]);
    }
    let filtered = format!("clear /{}", Phrase::plain(&app.filter));
    let first: &[(&str, &str)] = match &app.details {
        Some(_) => &[("Esc", "back"), ("←↓↑→", "scroll")],
        None if app.filter.is_empty() => &[("Enter", "open"), ("/", "filter")],
        None => &[("Enter", "open"), ("Esc", &filtered)],
    };
    let actions: &[(&str, &str)] = match app.tab {
        Tab::Worktrees => &[("d", "remove"), ("v", "revive")],
        Tab::Checkpoints => &[("t", "revert to"), ("u", "undo")],
        Tab::Prs | Tab::Sessions => &[("r", "refresh")],
    };
    let quit = app.details.is_none().then_some(&("q", "quit"));
    let keys = first.iter().chain(actions).chain(&[("?", "keys")]).chain(quit);
    keys.flat_map(|(key, effect)| [format!(" {key} ").bold(), format!("{effect} ").dim()]).collect()
}

fn position(app: &App) -> Line<'static> {
    let rows = app.sheet.rows().count();
    format!("{}/{rows} in {} ", rows.min(app.cursor + 1), app.scope).dim().into()
}

fn emptiness(app: &App) -> String {
    if !app.filter.is_empty() {
        return format!("Nothing matches “{}”. Esc clears the filter.", Phrase::plain(&app.filter));
    }
    let (noun, source) = match app.tab {
        Tab::Worktrees => ("worktrees", "`worktally worktree create` makes one."),
        Tab::Prs => ("pull requests", "They appear when an agent opens or mentions one."),
        Tab::Checkpoints => ("checkpoints", "Hooks capture one at each turn; see `worktally install`."),
        Tab::Sessions => ("sessions", "`worktally install` connects an agent."),
    };
    format!("No {noun} in {} yet. {source}", app.scope)
}

fn list(frame: &mut Frame<'_>, area: Rect, app: &mut App) {
    let mut sheet = app.sheet.clone();
    let widths = sheet.fit(area.width);
    let (mut lines, mut rows, mut chosen) = (Vec::new(), 0, 0);
    for group in &sheet.groups {
        if !group.title.is_empty() {
            lines.extend((rows > 0).then(Line::default));
            lines.push(span(&group.title).bold().underlined().into());
        }
        for row in &group.rows {
            let mut line = cells(&row.cells, &widths);
            if rows == app.cursor {
                chosen = lines.len();
                line = line.into_iter().map(|cell| cell.style(Style::new().reversed())).collect();
            }
            lines.push(line);
            rows += 1;
        }
    }
    let height = usize::from(area.height).saturating_sub(1).max(1);
    // The line above the cursor stays in sight, since it may be the group's title.
    app.top = app.top.min(lines.len().saturating_sub(height)).min(chosen.saturating_sub(1));
    app.top = app.top.max((chosen + 1).saturating_sub(height));
    let titles: Vec<Phrase> =
        sheet.columns.iter().map(|column| Phrase::quiet(column.title.to_uppercase())).collect();
    let shown = [cells(&titles, &widths)].into_iter().chain(lines.into_iter().skip(app.top).take(height));
    frame.render_widget(Paragraph::new(shown.collect::<Vec<_>>()), area);
}

fn cells(cells: &[Phrase], widths: &[u16]) -> Line<'static> {
    let cell = |(phrase, &width): (&Phrase, &u16)| {
        let text = clipped(phrase.as_str(), width.into());
        let padding = " ".repeat(usize::from(width + Sheet::GAP).saturating_sub(text.width()));
        Span::styled(text + &padding, style(phrase.tone))
    };
    cells.iter().zip(widths).map(cell).collect()
}

/// At most `width` columns, ending in "…" when cut.
fn clipped(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

fn details(frame: &mut Frame<'_>, area: Rect, app: &mut App, index: usize) {
    let mut lines = facts(&app.board.facts(app.tab, index));
    let Some(details) = &mut app.details else { return };
    lines.extend(details.diff.iter().flat_map(diff));
    details.down = details.down.min(lines.len().saturating_sub(area.height.into()));
    let shown =
        Paragraph::new(lines.into_iter().skip(details.down).take(area.height.into()).collect::<Vec<_>>());
    frame.render_widget(shown.scroll((0, details.right)), area);
}

fn facts(facts: &Facts) -> Vec<Line<'static>> {
    facts
        .iter()
        .map(|(label, phrase)| Line::from_iter([format!("{label:LABEL_WIDTH$}").dim(), span(phrase)]))
        .collect()
}

fn diff(diff: &Diff) -> Vec<Line<'static>> {
    let number = |number: Option<usize>| number.map(|number| number.to_string()).unwrap_or_default();
    let mut lines = vec![Line::default(), span(&diff.summary).into()];
    for file in &diff.files {
        let heading = [span(&file.name).bold(), "  ".into(), span(&file.adds), " ".into(), span(&file.dels)];
        lines.extend([Line::default(), Line::from_iter(heading)]);
        lines.extend(file.lines.iter().map(|line| {
            Line::from_iter([
                format!("{:>4} {:>4} ", number(line.old), number(line.new)).dim(),
                span(&line.text),
            ])
        }));
    }
    lines.extend(diff.rest.iter().map(|rest| span(rest).into()));
    lines
}

fn dialog(frame: &mut Frame<'_>, dialog: &Dialog) {
    let screen = frame.area();
    let width = screen.width.min(78);
    let inner = usize::from(width).saturating_sub(6).max(1);
    // Wrapping at words takes up to one line more than the letters alone.
    let wrapped = |line: &Phrase| {
        line.as_str().width().div_ceil(inner).max(1) + usize::from(line.as_str().width() > inner)
    };
    let height = u16::try_from(dialog.lines.iter().map(wrapped).sum::<usize>() + 4).unwrap_or(u16::MAX);
    let area = screen.centered(Constraint::Length(width), Constraint::Length(height));
    let answers = if dialog.on_yes.is_some() { " y yes · any other key no " } else { " any key closes " };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(style(dialog.title.tone))
        .padding(Padding::symmetric(2, 1))
        .title(format!(" {} ", dialog.title).bold())
        .title_bottom(Line::from(answers).right_aligned());
    let lines: Vec<Line<'_>> = dialog.lines.iter().map(|line| span(line).into()).collect();
    frame.render_widget(Clear, area);
    frame.render_widget(Paragraph::new(lines).wrap(Wrap { trim: false }).block(block), area);
}

fn span(phrase: &Phrase) -> Span<'static> {
    Span::styled(phrase.to_string(), style(phrase.tone))
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Strong => Style::new().bold(),
        Tone::Quiet => Style::new().dim(),
        // Under NO_COLOR, crossterm writes a reset for a colour, which would erase the cursor's bar.
        _ if Colored::ansi_color_disabled_memoized() => Style::new(),
        _ => tone.colour().map_or_else(Style::new, |colour| Style::new().fg(Color::Indexed(colour))),
    }
}
