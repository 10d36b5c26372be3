//! Turns a work tree into a git tree, by finding the paths that changed since the last scan.
//!
//! A full scan stats every file. A watched scan looks only at the paths that had events. Both
//! run the same code on their starting points, so both give the same tree.

mod cache;
mod list;
mod nodes;
mod read;
mod walk;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::BString;

use self::nodes::{Difference, Node, Nodes, State};
use super::coverage::Coverage;
use super::paths::{lineage, parents, split};
use super::watch::Watcher;
use super::{Globs, Snapshot, WorkTree};
use crate::error::Result;
use crate::git::GIT_DIRECTORY;
use crate::git::files::{Index, Rules, Stamp};
use crate::git::objects::Oid;
use crate::settings::CheckpointSettings;
use crate::system::Cancel;

#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Full,
    /// Trusts the watcher, if there is one and nothing is in doubt.
    Watched,
    /// Reads these files again, whatever their stamps say. It follows a full scan.
    Reread(&'a [BString]),
}

/// The work tree as of the last scan.
#[derive(Default)]
pub struct Scanner {
    nodes: Nodes,
    tree: Option<Oid>,
    coverage: Arc<Coverage>,
    index: Arc<Index>,
    index_stamp: Option<Stamp>,
    rules: Rules,
    /// A digest of all that decides which files are filtered.
    attributes: String,
    /// Whether the work tree or the index has a `.gitattributes`.
    has_attributes: bool,
    /// What `nodes` was judged by. If any of it has changed, events do not tell the whole story.
    settings: Option<CheckpointSettings>,
    sources: Vec<(PathBuf, Option<Stamp>)>,
    /// Files that an earlier step's globs left unread.
    deferred: BTreeSet<BString>,
    /// Files with hard links, through which they can change without an event here.
    linked: BTreeSet<BString>,
    watcher: Option<Watcher>,
}

impl WorkTree {
    /// The files now, from a full scan. No ref holds the result.
    pub fn snapshot(&self, cancel: &Cancel) -> Result<Snapshot> {
        self.scan(Depth::Full, &Globs::default(), cancel)
    }

    /// Files outside `globs` may be stale or missing in the result.
    pub(super) fn scan(&self, depth: Depth<'_>, globs: &Globs, cancel: &Cancel) -> Result<Snapshot> {
        let mut slot = self.scanner();
        // Taken out, so that a scan that fails halfway leaves nothing to be trusted.
        let mut scanner = std::mem::take(&mut *slot);
        let head = self.head()?;
        scanner.update(self, depth, globs, cancel)?;
        *slot = scanner;
        Ok(Snapshot { tree: slot.tree, coverage: slot.coverage.clone(), head })
    }

    /// The index as of the last scan.
    pub(super) fn index(&self) -> Arc<Index> {
        self.scanner().index.clone()
    }

    /// Makes the next scan read everything afresh.
    pub(super) fn forget(&self) {
        *self.scanner() = Scanner::default();
        cache::discard(self);
    }
}

impl Scanner {
    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    fn update(
        &mut self,
        work_tree: &WorkTree,
        depth: Depth<'_>,
        globs: &Globs,
        cancel: &Cancel,
    ) -> Result<()> {
        // `git gc` may have pruned a tree that no checkpoint came to hold.
        if !self.tree.map_or(Ok(false), |tree| work_tree.store.has(tree))? {
            *self = Self { watcher: self.watcher.take(), ..Self::default() };
        }
        let starts = match depth {
            Depth::Full => None,
            Depth::Watched => self.touched(work_tree, globs),
            Depth::Reread(paths) => self.tree.map(|_| paths.iter().cloned().collect()),
        };
        match starts.map(|starts| self.lift(starts)) {
            Some(starts) if starts.is_empty() => Ok(()),
            Some(starts) if !starts.contains(b"".as_slice()) => {
                let found = self.walk(work_tree, &starts, cancel)?;
                if matches!(depth, Depth::Watched) && self.involves_attributes(&starts, &found) {
                    return self.scan_all(work_tree, globs, cancel);
                }
                let fresh = read::read(self, work_tree, found, read::Trust::Nothing, globs, cancel)?;
                self.replace(work_tree, &starts, fresh)
            }
            _ => self.scan_all(work_tree, globs, cancel),
        }
    }

    fn scan_all(&mut self, work_tree: &WorkTree, globs: &Globs, cancel: &Cancel) -> Result<()> {
        let checkout = &work_tree.checkout;
        self.watcher = Watcher::restart(self.watcher.take(), work_tree.root());
        if self.tree.is_none() || !self.sources_are_unchanged() {
            self.rules = checkout.rules()?;
            (self.index, self.index_stamp) = Default::default();
            self.sources = self.rules.sources.iter().map(|path| (path.clone(), Stamp::at(path))).collect();
        }
        let index_stamp = Stamp::at(&checkout.index_file());
        if index_stamp != self.index_stamp {
            (self.index, self.index_stamp) = (checkout.index(&self.rules)?.into(), index_stamp);
        }
        self.settings = Some(work_tree.settings().clone());

        let top = BTreeSet::from([BString::default()]);
        let found = self.walk(work_tree, &top, cancel)?;
        let tracked = self.index.below(b"").iter().map(|tracked| &tracked.path);
        self.has_attributes =
            found.iter().map(|found| &found.path).chain(tracked).any(|path| read::is_attributes(path));
        let attributes = read::attributes_digest(&self.rules, work_tree, &found);
        let remembered = match self.tree {
            Some(_) => None,
            None => cache::load(work_tree, &attributes),
        };
        let trust = match &remembered {
            Some(nodes) => read::Trust::Stamps(nodes),
            None if attributes == self.attributes => read::Trust::Stamps(&self.nodes),
            None => read::Trust::Index,
        };
        let fresh = read::read(self, work_tree, found, trust, globs, cancel)?;
        let was_costly = fresh.was_costly;
        if attributes != self.attributes {
            // The same position may now name another filter, so the coverage is made afresh.
            (self.nodes, self.tree, self.attributes) = (Nodes::default(), None, attributes);
        }
        self.replace(work_tree, &top, fresh)?;
        if was_costly {
            cache::save(work_tree, self);
        }
        Ok(())
    }

    fn walk(
        &mut self,
        work_tree: &WorkTree,
        starts: &BTreeSet<BString>,
        cancel: &Cancel,
    ) -> Result<Vec<walk::Found>> {
        let found = walk::walk(self, work_tree, starts, cancel)?;
        self.watcher = self.watcher.take().and_then(Watcher::settled);
        Ok(found)
    }

    fn sources_are_unchanged(&self) -> bool {
        self.sources.iter().all(|(path, stamp)| Stamp::at(path) == *stamp)
    }

    /// Every path that may have changed, or `None` in any doubt.
    fn touched(&self, work_tree: &WorkTree, globs: &Globs) -> Option<BTreeSet<BString>> {
        let mut paths = self.watcher.as_ref()?.drain()?;
        let is_rule = |path: &BString| split(path).1 == b".gitignore" || read::is_attributes(path);
        let is_sound = self.settings.as_ref() == Some(work_tree.settings())
            && self.index_stamp == Stamp::at(&work_tree.checkout.index_file())
            && self.sources_are_unchanged();
        let on_disk = |path: &BString| work_tree.checkout.on_disk(path).symlink_metadata().ok();
        // A new hard link gives an unknown other file a second name.
        let is_new_link = |path: &BString| {
            !self.linked.contains(path) && on_disk(path).is_some_and(|file| list::is_linked(&file))
        };
        if !is_sound || paths.iter().any(is_new_link) {
            return None;
        }
        let has_changed = |path: &&BString| {
            let stamp = self.nodes.get(path).and_then(|node| node.stamp);
            stamp.is_none() || stamp != on_disk(path).as_ref().map(Stamp::of)
        };
        paths.extend(self.linked.iter().filter(has_changed).cloned());
        if paths.iter().any(is_rule) {
            return None;
        }
        paths.extend(self.deferred.iter().filter(|path| globs.includes(path)).cloned());
        Some(paths)
    }

    /// An attributes file that comes or goes with its folder has no event of its own.
    fn involves_attributes(&self, starts: &BTreeSet<BString>, found: &[walk::Found]) -> bool {
        let known = starts.iter().flat_map(|start| self.nodes.at_and_below(start)).map(|(path, _)| path);
        found.iter().map(|found| &found.path).chain(known).any(|path| read::is_attributes(path))
    }

    /// Where to start so as to cover `paths`: each inside a known folder, none inside another.
    fn lift(&self, paths: BTreeSet<BString>) -> BTreeSet<BString> {
        let is_folder = |path: &[u8]| self.nodes.get(path).is_some_and(|node| node.state == State::Folder);
        let marks_repository =
            |name: &[u8]| name == b".git" || GIT_DIRECTORY.map(str::as_bytes).contains(&name);
        let lifted: BTreeSet<&[u8]> = paths
            .iter()
            .map(|path| if marks_repository(split(path).1) { split(path).0 } else { path })
            .map(|path| lineage(path).find(|&above| !is_folder(above)).unwrap_or(path))
            .collect();
        let outermost = lifted.iter().filter(|path| !parents(path).any(|above| lifted.contains(above)));
        outermost.map(|&path| path.into()).collect()
    }

    /// Puts `fresh` in place of all that was known at and below `starts`.
    fn replace(
        &mut self,
        work_tree: &WorkTree,
        starts: &BTreeSet<BString>,
        fresh: read::Fresh,
    ) -> Result<()> {
        let is_replaced = |path: &BString| {
            starts.contains(b"".as_slice()) || lineage(path).any(|above| starts.contains(above))
        };
        for (set, members) in [(&mut self.deferred, fresh.deferred), (&mut self.linked, fresh.linked)] {
            set.retain(|path| !is_replaced(path));
            set.extend(members);
        }
        let differences = self.nodes.compare(starts, fresh.nodes);
        let edits = differences.iter().filter_map(Difference::edit);
        let tree = work_tree.store.edit(self.tree, &Vec::from_iter(edits))?;
        let is_covered =
            self.tree.replace(tree).is_some() && !differences.iter().any(Difference::affects_coverage);
        self.nodes.apply(differences);
        if !is_covered {
            self.coverage = self.nodes.cover(work_tree.settings()).into();
        }
        Ok(())
    }
}
