//! Files do not say who changed them, so taking back a span of time takes back everyone's edits.

use std::collections::BTreeSet;

use crate::checkpoint::{Kind, Stored, WorkTree};
use crate::error::{Code, Error, Result};
use crate::text;

impl WorkTree {
    /// Refuses if another agent was at work here between `before` and `named`.
    pub(super) fn require_no_overlap(&self, before: &Stored, named: &Stored) -> Result<()> {
        let own = &named.note;
        let (start, end) = (own.began.map_or(before.note.at, |began| began.at), own.at);
        let mut others: BTreeSet<String> = own.alongside.iter().cloned().collect();
        for chain in self.chains()? {
            for stored in chain.history() {
                let Stored { note, tree, parent, .. } = stored?;
                if note.at <= start {
                    break;
                }
                // A hook's turn is the whole session's, its subagents' work included.
                let is_other = note.thread != own.thread || (own.began.is_none() && note.agent != own.agent);
                let overlaps = match (note.began, parent) {
                    (Some(began), _) => began.at < end,
                    _ if note.at >= end => false,
                    // With no known start, it shows work only if it changed something or is a revert's.
                    (None, Some(parent)) => {
                        note.id.kind == Kind::Safety || self.store.commit(parent)?.tree != tree
                    }
                    (None, None) => tree != before.tree && tree != named.tree,
                };
                if is_other && overlaps {
                    others.insert(note.agent.unwrap_or_else(|| format!("the thread {}", note.thread)));
                }
            }
        }
        if others.is_empty() {
            return Ok(());
        }
        let changes = self.store.compare(Some(before.tree), Some(named.tree))?;
        Err(Error::new(
            Code::Conflict,
            format!(
                "{} overlapped the work of {}, which it would take back too; nothing was changed",
                own.id,
                text::list(others, 5)
            ),
            format!(
                "pass `force`, or choose `paths` from {}",
                text::list(changes.iter().map(|change| &change.path), 30)
            ),
        ))
    }
}
