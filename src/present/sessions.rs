//! Sessions, in the order of the overview.

use std::collections::BTreeSet;

use super::{Facts, Fit, Group, Phrase, Row, Sheet, Tone, prs};
use crate::ledger::pr::Origin;
use crate::ops::overview::{Concern, Subject, Summary};

pub fn sheet(sessions: &[Summary]) -> Sheet {
    let columns = [
        ("Session", Fit::Whole),
        ("Role", Fit::Whole),
        ("About", Fit::Squeezed),
        ("Attention", Fit::Squeezed),
        ("Active", Fit::Whole),
        ("Agent", Fit::Optional),
        ("Repository", Fit::Optional),
        ("Worktrees", Fit::Optional),
        ("Open PRs", Fit::Optional),
    ];
    let role = |origin| match origin {
        Origin::Created => Phrase::new(Tone::Good, "opened"),
        Origin::Referenced => Phrase::plain("referenced"),
    };
    let row = |(index, session): (usize, &Summary)| Row {
        index,
        cells: vec![
            Phrase::new(Tone::Name, &session.id).or_short(&session.short_id),
            session.origin.map(role).unwrap_or_default(),
            Phrase::maybe(session.about.as_ref()),
            attention(session),
            activity(session),
            agent(session),
            repositories(session),
            Phrase::plain(session.worktrees),
            Phrase::plain(session.open_prs),
        ],
    };
    let rows = sessions.iter().enumerate().map(row).collect();
    Sheet::new(&columns, vec![Group { title: Phrase::default(), rows }])
}

pub fn facts(session: &Summary) -> Facts {
    let mut facts = vec![
        ("Session", Phrase::new(Tone::Name, &session.id)),
        ("About", Phrase::maybe(session.about.as_ref())),
        ("Agent", agent(session)),
        ("Parent", Phrase::maybe(session.ancestors.first())),
        ("Repository", Phrase::list(session.repos.iter().map(|repo| Phrase::path(repo)))),
        ("Active", activity(session)),
        ("Branches", Phrase::list(BTreeSet::from_iter(&session.branches))),
        ("PRs", Phrase::list(session.pr_keys.iter().map(prs::name))),
    ];
    facts.retain(|(_, phrase)| !phrase.is_empty());
    for (place, (&kind, about)) in session.attention.iter().enumerate() {
        let line = Phrase::new(concern(kind).tone, format!("{kind}: {}", subjects(about)));
        facts.push((if place == 0 { "Attention" } else { "" }, line));
    }
    facts
}

pub fn title(session: &Summary) -> Phrase {
    Phrase::plain(session.about.clone().unwrap_or_else(|| format!("Session {}", session.short_id)))
}

pub fn subjects(subjects: &BTreeSet<Subject>) -> Phrase {
    let name = |subject: &Subject| match subject {
        Subject::Pr(key) => prs::name(key),
        Subject::Worktree(path) => Phrase::folder(path),
    };
    Phrase::list(subjects.iter().map(name))
}

pub fn concern(concern: Concern) -> Phrase {
    let tone = match concern {
        Concern::ReadyToMerge => Tone::Good,
        Concern::ChangesRequested | Concern::SetupUntrusted => Tone::Pending,
        _ => Tone::Bad,
    };
    Phrase::new(tone, concern)
}

pub fn activity(session: &Summary) -> Phrase {
    if session.working { Phrase::new(Tone::Good, "working") } else { Phrase::age(session.last_at) }
}

/// "reviewer (codex)", or whichever part is known.
pub fn agent(session: &Summary) -> Phrase {
    let client = session.client.as_deref().map(|client| client.trim_end_matches("-mcp-client"));
    match (session.agent.as_deref(), client) {
        (Some(agent), Some(client)) => Phrase::plain(format!("{agent} ({client})")),
        (agent, client) => Phrase::maybe(agent.or(client)),
    }
}

pub fn repositories(session: &Summary) -> Phrase {
    Phrase::list(session.repos.iter().map(|repo| Phrase::folder(repo)))
}

fn attention(session: &Summary) -> Phrase {
    let tone = session.worst().map(|worst| concern(worst).tone);
    Phrase::first_of(&Vec::from_iter(session.attention.keys())).toned(tone.unwrap_or_default())
}
