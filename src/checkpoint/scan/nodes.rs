//! What a scan knows of each path, and the coverage that follows from it.

use std::collections::{BTreeMap, BTreeSet};

use bstr::BString;

use crate::checkpoint::Reason;
use crate::checkpoint::coverage::{Coverage, with_execute};
use crate::git::files::Stamp;
use crate::git::objects::Entry;
use crate::settings::CheckpointSettings;

#[derive(Default)]
pub struct Nodes(BTreeMap<BString, Node>);

/// A path whose node is no longer what it was.
pub struct Difference {
    path: BString,
    old: Option<Node>,
    new: Option<Node>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node {
    pub state: State,
    /// What the tree holds at this path.
    pub entry: Option<Entry>,
    /// A file with this stamp need not be read again.
    pub stamp: Option<Stamp>,
    pub permissions: u16,
    /// A position in `checkpoint.filters`.
    pub filter: Option<u16>,
    /// The filter left it as it was, as LFS does a pointer that was never downloaded.
    pub is_verbatim: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Folder,
    File,
    /// Tracked, and rightly not on disk.
    Absent,
    Omitted {
        reason: Reason,
        is_folder: bool,
    },
}

impl Node {
    pub fn new(state: State, entry: Option<Entry>) -> Self {
        Self { state, entry, stamp: None, permissions: 0, filter: None, is_verbatim: false }
    }

    /// All that the coverage is made from.
    fn traits(&self) -> (State, bool, u16, Option<u16>) {
        (self.state, self.is_plain(), self.permissions, self.applied_filter())
    }

    fn is_plain(&self) -> bool {
        self.state == State::File && self.entry.is_none_or(|entry| entry.mode.is_file())
    }

    fn applied_filter(&self) -> Option<u16> {
        self.filter.filter(|_| !self.is_verbatim)
    }
}

impl Difference {
    /// What it changes in the tree, if anything.
    pub fn edit(&self) -> Option<(&[u8], Option<Entry>)> {
        let [old, new] = [self.old, self.new].map(|node| node?.entry);
        (old != new).then_some((&self.path, new))
    }

    pub fn affects_coverage(&self) -> bool {
        self.old.as_ref().map(Node::traits) != self.new.as_ref().map(Node::traits)
    }
}

impl FromIterator<(BString, Node)> for Nodes {
    fn from_iter<I: IntoIterator<Item = (BString, Node)>>(nodes: I) -> Self {
        Self(nodes.into_iter().collect())
    }
}

impl Nodes {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn get(&self, path: &[u8]) -> Option<&Node> {
        self.0.get(path)
    }

    /// Sorted by path.
    pub fn iter(&self) -> impl Iterator<Item = (&BString, &Node)> {
        self.0.iter()
    }

    /// Not for the top.
    pub fn at_and_below(&self, path: &BString) -> impl Iterator<Item = (&BString, &Node)> {
        // '0' is the byte after '/'.
        let [first, end] = [b"/", b"0"].map(|next| BString::from([path.as_slice(), next].concat()));
        self.0.get_key_value(path).into_iter().chain(self.0.range(first..end))
    }

    /// How `fresh` differs from all that is known at and below `starts`. Both are sorted by path.
    pub fn compare(&self, starts: &BTreeSet<BString>, fresh: Vec<(BString, Node)>) -> Vec<Difference> {
        let mut known: Vec<_> = if starts.contains(b"".as_slice()) {
            self.iter().collect()
        } else {
            starts.iter().flat_map(|start| self.at_and_below(start)).collect()
        };
        known.sort_by_key(|&(path, _)| path);
        let gone =
            |(path, old): (&BString, &Node)| Difference { path: path.clone(), old: Some(*old), new: None };
        let (mut known, mut differences) = (known.into_iter().peekable(), Vec::new());
        for (path, new) in fresh {
            differences.extend(std::iter::from_fn(|| known.next_if(|(other, _)| **other < path)).map(gone));
            let old = known.next_if(|(other, _)| **other == path).map(|(_, old)| *old);
            if old != Some(new) {
                differences.push(Difference { path, old, new: Some(new) });
            }
        }
        differences.extend(known.map(gone));
        differences
    }

    pub fn apply(&mut self, differences: Vec<Difference>) {
        if self.0.is_empty() {
            // Built in one go, it is quicker and half the size.
            *self = differences
                .into_iter()
                .filter_map(|Difference { path, new, .. }| Some((path, new?)))
                .collect();
            return;
        }
        for Difference { path, new, .. } in differences {
            match new {
                Some(node) => self.0.insert(path, node),
                None => self.0.remove(&path),
            };
        }
    }

    pub fn cover(&self, settings: &CheckpointSettings) -> Coverage {
        let mut tally: BTreeMap<u32, usize> = BTreeMap::new();
        for node in self.0.values().filter(|node| node.is_plain()) {
            *tally.entry(u32::from(node.permissions) & 0o666).or_default() += 1;
        }
        let mut coverage = Coverage::default();
        coverage.usual = tally.into_iter().max_by_key(|&(bits, count)| (count, bits)).map(|(bits, _)| bits);
        for (path, node) in &self.0 {
            let bits = u32::from(node.permissions);
            if let State::Omitted { reason, .. } = node.state {
                coverage.omitted.insert(path.clone(), reason);
            } else if (node.is_plain() || node.state == State::Folder)
                && coverage.usual.map(|usual| with_execute(usual, bits & 0o100 != 0)) != Some(bits)
            {
                coverage.permissions.insert(path.clone(), bits);
            }
            if let Some(filter) =
                node.applied_filter().and_then(|position| settings.filters.get(usize::from(position)))
            {
                coverage.filtered.insert(path.clone(), filter.clone());
            }
        }
        coverage
    }
}
