//! Gives each file its blob: one that is known to match, or else the file's own bytes.
//!
//! A blob of the index is reused only where git converts nothing, or applies a listed filter.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use bstr::BString;
use rustix::fs::OFlags;

use super::list::{Stat, is_gone};
use super::walk::Found;
use super::{Node, Nodes, Scanner, State};
use crate::checkpoint::{Globs, Reason, WorkTree};
use crate::error::Result;
use crate::git::files::{Conversion, Rules};
use crate::git::objects::lfs::LONGEST_POINTER;
use crate::git::objects::{Entry, LARGE, Mode, Oid};
use crate::system::{Cancel, files};

/// Reading this much is worth remembering on disk. A file counts as at least `FILE_COST` bytes.
const COSTLY: u64 = 1 << 20;
const FILE_COST: u64 = 16 << 10;

/// What may stand in for reading a file.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// These nodes, and the index, wherever their stamps match.
    Stamps(&'a Nodes),
    Index,
    /// An event said that the file changed.
    Nothing,
}

#[derive(Default)]
pub struct Fresh {
    /// Sorted by path.
    pub nodes: Vec<(BString, Node)>,
    pub deferred: Vec<BString>,
    pub linked: Vec<BString>,
    pub was_costly: bool,
}

/// A file whose blob is still to be found, and its position among the nodes.
type Open = (usize, Stat);

pub fn read(
    scanner: &Scanner,
    work_tree: &WorkTree,
    found: Vec<Found>,
    trust: Trust<'_>,
    globs: &Globs,
    cancel: &Cancel,
) -> Result<Fresh> {
    let mut reader = Reader { scanner, work_tree, fresh: Fresh::default() };
    let (mut unread, unjudged) = reader.reuse_known(found, trust);
    unread.extend(reader.reuse_index(unjudged, trust)?);
    let (unread, deferred): (Vec<Open>, _) =
        unread.into_iter().partition(|&(at, _)| globs.includes(&reader.fresh.nodes[at].0));
    reader.fresh.deferred = deferred.iter().map(|&(at, _)| reader.fresh.nodes[at].0.clone()).collect();
    reader.fresh.was_costly = unread.iter().map(|(_, stat)| stat.size.max(FILE_COST)).sum::<u64>() >= COSTLY;
    reader.store(unread, cancel)?;
    Ok(reader.fresh)
}

pub fn is_attributes(path: &[u8]) -> bool {
    const NAME: &[u8] = b".gitattributes";
    // Where names ignore letter case, git opens it under any spelling.
    let (folder, name) = path.split_at(path.len().saturating_sub(NAME.len()));
    matches!(folder, [] | [.., b'/']) && name.eq_ignore_ascii_case(NAME)
}

/// Changes whenever a file's filter may have.
pub fn attributes_digest(rules: &Rules, work_tree: &WorkTree, found: &[Found]) -> String {
    let inside = found.iter().filter(|found| is_attributes(&found.path));
    let paths = inside
        .map(|found| work_tree.checkout.on_disk(&found.path))
        .chain(rules.attribute_files.iter().cloned());
    let contents: Vec<_> = paths.map(|path| (read_file(&path).ok().map(files::digest), path)).collect();
    files::digest(format!("{:?}", (contents, &rules.drivers, &work_tree.settings().filters)))
}

struct Reader<'a> {
    scanner: &'a Scanner,
    work_tree: &'a WorkTree,
    fresh: Fresh,
}

impl Reader<'_> {
    /// Makes a node of everything. Returns the files still to read whose filter is known, and the others.
    fn reuse_known(&mut self, found: Vec<Found>, trust: Trust<'_>) -> (Vec<Open>, Vec<Open>) {
        let limit = u64::from(self.work_tree.settings().max_file_mb) << 20;
        let (mut unread, mut unjudged) = (Vec::new(), Vec::new());
        self.fresh.nodes.reserve(found.len());
        // Both are sorted by path, so one pass finds each file's node.
        let mut trusted = match trust {
            Trust::Stamps(nodes) => Some(nodes.iter().peekable()),
            _ => None,
        };
        for (at, Found { path, state, stat }) in found.into_iter().enumerate() {
            let tracked = || self.scanner.index.get(&path).map(|tracked| tracked.entry);
            let mut node = Node { permissions: stat.permissions, ..Node::new(state, None) };
            match state {
                State::Folder | State::Omitted { reason: Reason::Ignored | Reason::NestedRepository, .. } => {
                }
                State::Omitted { .. } => node.entry = tracked(),
                State::Absent => {
                    node.entry = tracked();
                    unjudged.push((at, stat));
                }
                State::File if stat.size > limit && tracked().is_none() => {
                    node.state = omitted(Reason::TooLarge)
                }
                State::File => {
                    let known = match &mut trusted {
                        Some(nodes) => {
                            while nodes.next_if(|(other, _)| **other < path).is_some() {}
                            nodes.next_if(|(other, _)| **other == path).map(|(_, known)| known)
                        }
                        None if matches!(trust, Trust::Nothing) => self.scanner.nodes.get(&path),
                        None => None,
                    };
                    let keeps_filter = |known: &Node| {
                        known.state == State::File
                            && stat.mode.is_some_and(Mode::is_file)
                            && known.entry.is_some_and(|entry| entry.mode.is_file())
                    };
                    let index_has_it =
                        || self.scanner.index.get(&path).is_some_and(|tracked| tracked.stamp == stat.stamp);
                    match known {
                        Some(known) if trusted.is_some() && known.stamp == stat.stamp => node = *known,
                        Some(known) if keeps_filter(known) && !(trusted.is_some() && index_has_it()) => {
                            node.filter = known.filter;
                            unread.push((at, stat));
                        }
                        _ => unjudged.push((at, stat)),
                    }
                }
            }
            if stat.is_linked && state == State::File {
                self.fresh.linked.push(path.clone());
            }
            self.fresh.nodes.push((path, node));
        }
        (unread, unjudged)
    }

    /// Finds the files' filters. Returns those that the index cannot serve.
    fn reuse_index(&mut self, files: Vec<Open>, trust: Trust<'_>) -> Result<Vec<Open>> {
        let paths: Vec<&[u8]> = files.iter().map(|&(at, _)| self.fresh.nodes[at].0.as_slice()).collect();
        let conversions =
            self.work_tree.checkout.conversions(&self.scanner.rules, self.scanner.has_attributes, &paths)?;
        let (mut unread, mut index) = (Vec::new(), self.scanner.index.cursor());
        for ((at, stat), conversion) in files.into_iter().zip(conversions) {
            let (path, node) = &mut self.fresh.nodes[at];
            let is_regular = node.entry.map(|entry| entry.mode).or(stat.mode).is_some_and(Mode::is_file);
            node.filter = match &conversion {
                Conversion::Filter(name) if is_regular && self.scanner.rules.drivers.contains(name) => self
                    .work_tree
                    .settings()
                    .filters
                    .iter()
                    .position(|listed| listed == name)
                    .map(|at| at as u16),
                _ => None,
            };
            let (State::File, Some(mode)) = (node.state, stat.mode) else { continue };
            let may_reuse =
                !matches!(trust, Trust::Nothing) && (conversion == Conversion::None || node.filter.is_some());
            match index.get(path) {
                Some(tracked)
                    if may_reuse && tracked.stamp == stat.stamp && tracked.entry.mode != Mode::Submodule =>
                {
                    node.hold(Entry { mode, oid: tracked.entry.oid }, stat, || {
                        self.work_tree.checkout.on_disk(path)
                    });
                }
                _ => unread.push((at, stat)),
            }
        }
        Ok(unread)
    }

    fn store(&mut self, files: Vec<Open>, cancel: &Cancel) -> Result<()> {
        let mut by_filter: BTreeMap<u16, Vec<Open>> = BTreeMap::new();
        for (at, stat) in files {
            cancel.check()?;
            match self.fresh.nodes[at].1.filter {
                Some(filter) => by_filter.entry(filter).or_default().push((at, stat)),
                None => {
                    let blob =
                        self.store_raw(&self.work_tree.checkout.on_disk(&self.fresh.nodes[at].0), stat)?;
                    self.settle((at, stat), blob, Reason::Unreadable);
                }
            }
        }
        for (filter, files) in by_filter {
            let paths: Vec<&[u8]> = files.iter().map(|&(at, _)| self.fresh.nodes[at].0.as_slice()).collect();
            let filter = &self.work_tree.settings().filters[usize::from(filter)];
            let blobs = self.work_tree.checkout.clean(filter, &paths, cancel)?;
            files
                .into_iter()
                .zip(blobs)
                .for_each(|(file, blob)| self.settle(file, blob, Reason::FilterFailed));
        }
        Ok(())
    }

    /// `None` if the file cannot be read.
    fn store_raw(&self, path: &Path, stat: Stat) -> Result<Option<Oid>> {
        let bytes = match stat.mode {
            Some(Mode::Link) => std::fs::read_link(path).map(|target| target.into_os_string().into_vec()),
            _ if stat.size > LARGE => return self.work_tree.store.stream_blob(path, stat.size),
            _ => read_file(path),
        };
        bytes.ok().map(|bytes| self.work_tree.store.write_blob(&bytes)).transpose()
    }

    fn settle(&mut self, (at, stat): Open, blob: Option<Oid>, failure: Reason) {
        let (path, node) = &mut self.fresh.nodes[at];
        if let Some((oid, mode)) = blob.zip(stat.mode) {
            let stat = Stat { stamp: stat.stamp.filter(|_| stat.is_settled), ..stat };
            node.hold(Entry { mode, oid }, stat, || self.work_tree.checkout.on_disk(path));
        } else if !self
            .work_tree
            .checkout
            .on_disk(path)
            .symlink_metadata()
            .is_err_and(|cause| is_gone(&cause))
        {
            *node = Node::new(omitted(failure), self.scanner.index.get(path).map(|tracked| tracked.entry));
        }
    }
}

impl Node {
    fn hold(&mut self, entry: Entry, stat: Stat, on_disk: impl FnOnce() -> PathBuf) {
        (self.entry, self.stamp) = (Some(entry), stat.stamp);
        self.is_verbatim = self.filter.is_some()
            && stat.size <= LONGEST_POINTER
            && read_file(&on_disk()).is_ok_and(|bytes| entry.oid.is_blob_of(&bytes));
    }
}

fn omitted(reason: Reason) -> State {
    State::Omitted { reason, is_folder: false }
}

/// Neither follows a link nor waits for a pipe that has taken the file's place.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let mut bytes = Vec::new();
    std::fs::File::from(rustix::fs::open(path, flags, rustix::fs::Mode::empty())?).read_to_end(&mut bytes)?;
    Ok(bytes)
}
