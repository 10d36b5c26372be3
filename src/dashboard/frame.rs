//! What every page shares: the document around it, phrases, tables and warnings.

use maud::{DOCTYPE, Markup, Render, html};

use super::guard::Token;
use crate::error::Error;
use crate::present::{Facts, Fit, Phrase, Row, Sheet, Tone};

/// `filter` is the text of the search box, on a page that has one.
pub fn page(token: &Token, title: &str, filter: Option<&str>, content: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · worktally" }
                link rel="icon" href=(token.link("/icon.svg", &[]));
                link rel="stylesheet" href=(token.link("/page.css", &[]));
                script type="module" src=(token.link("/page.js", &[])) {}
            }
            body {
                header .bar {
                    a .brand href=(token.link("/", &[])) {
                        img src=(token.link("/icon.svg", &[])) alt="" width="22" height="22";
                        "worktally"
                    }
                    @if let Some(filter) = filter {
                        form role="search" action="/" {
                            input type="hidden" name="token" value=(token.as_str());
                            input #filter type="search" name="q" value=(filter) autocomplete="off"
                                placeholder="Filter sessions  ( / )" aria-label="Filter sessions";
                        }
                    }
                    span #status role="status" {}
                }
                main { (content) }
            }
        }
    }
}

pub fn failure(token: &Token, error: &Error) -> Markup {
    let content = html! {
        div .empty {
            h1 { "This cannot be shown" }
            p { (Phrase::plain(&error.message)) }
            p .quiet { (Phrase::plain(&error.hint)) }
        }
    };
    page(token, "Error", None, &content)
}

/// Many are folded, so that they do not push the sessions out of sight.
pub fn warnings(warnings: &[String]) -> Markup {
    html! {
        @if warnings.len() > 2 {
            details .warning #warnings {
                summary { strong { (warnings.len()) " warnings" } }
                @for warning in warnings { div { (Phrase::plain(warning)) } }
            }
        } @else {
            @for warning in warnings { p .warning { strong { "Warning " } (Phrase::plain(warning)) } }
        }
    }
}

/// A number and what it counts. It takes `tone` only when there is something to count.
pub fn figure(n: usize, noun: &str, tone: Tone) -> Markup {
    html! {
        span .figure.(class(if n == 0 { Tone::Quiet } else { tone })) {
            b { (n) } " " (noun) @if n != 1 { "s" }
        }
    }
}

/// A table for each group. `about` gives a row's lasting id, and the facts that unfold below it.
pub fn tables(sheet: &Sheet, about: impl Fn(&Row) -> (String, Facts)) -> Markup {
    html! {
        div .sheet {
            table {
                thead { tr { @for column in &sheet.columns { th scope="col" { (column.title) } } td {} } }
                @for group in &sheet.groups {
                    @if !group.title.is_empty() {
                        tbody { tr { th .group scope="rowgroup" colspan=(sheet.columns.len() + 1) { (group.title) } } }
                    }
                    @for row in &group.rows {
                        @let (id, facts) = about(row);
                        tbody .row id=(id) {
                            tr {
                                @for (cell, column) in row.cells.iter().zip(&sheet.columns) {
                                    td .whole[column.fit == Fit::Whole] data-title=(column.title) {
                                        @if !cell.is_empty() { (cell) }
                                    }
                                }
                                td .whole { details { summary { "Details" } } }
                            }
                            tr .facts { td colspan=(sheet.columns.len() + 1) { (list(sheet, &facts)) } }
                        }
                    }
                }
            }
        }
    }
}

/// Leaves out what the row itself says.
fn list(sheet: &Sheet, facts: &Facts) -> Markup {
    let rest = facts.iter().filter(|(label, _)| sheet.columns.iter().all(|column| column.title != *label));
    html! { dl { @for (label, phrase) in rest { @if !label.is_empty() { dt { (label) } } dd { (phrase) } } } }
}

pub fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Strong => "strong",
        Tone::Quiet => "quiet",
        Tone::Good => "good",
        Tone::Pending => "pending",
        Tone::Bad => "bad",
        Tone::Done => "done",
        Tone::Name => "name",
    }
}

impl Render for Phrase {
    fn render(&self) -> Markup {
        html! {
            @if let Some(url) = self.link() {
                a class=(class(self.tone)) href=(url) target="_blank" rel="noreferrer" { (self.as_str()) }
            } @else {
                span class=(class(self.tone)) { (self.as_str()) }
            }
        }
    }
}
