//! Lists what is on disk at and below some paths, and sorts out what a checkpoint leaves out.
//!
//! It follows no link and enters no ignored folder that has no tracked file.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::{BString, ByteSlice};

use super::{Scanner, State};
use crate::checkpoint::paths::{join, parents, split};
use crate::checkpoint::{Reason, WorkTree};
use crate::error::{IoContext, Result};
use crate::git::files::{Checkout, Stamp};
use crate::git::objects::Mode;
use crate::system::Cancel;

/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 16;

pub struct Found {
    pub path: BString,
    pub state: State,
    pub stat: Stat,
}

#[derive(Clone, Copy, Default)]
pub struct Stat {
    /// `None` for a socket, a pipe, a device, or what cannot be examined.
    pub mode: Option<Mode>,
    pub stamp: Option<Stamp>,
    /// Whether the clock has moved on since it changed, so that another edit gives another stamp.
    pub is_settled: bool,
    pub is_linked: bool,
    pub permissions: u16,
    pub size: u64,
}

type Listing = io::Result<Vec<(BString, Stat)>>;

/// Sorted by path.
pub fn walk(
    scanner: &mut Scanner,
    work_tree: &WorkTree,
    starts: &BTreeSet<BString>,
    cancel: &Cancel,
) -> Result<Vec<Found>> {
    let (checkout, now) = (&work_tree.checkout, SystemTime::now());
    let own_home = work_tree.home.path().strip_prefix(&checkout.root).ok();
    let own_home = own_home.map(|path| path.as_os_str().as_encoded_bytes());
    let mut walk = Walk::default();
    for start in starts {
        let Some(stat) = Stat::of(checkout.on_disk(start).symlink_metadata(), now) else { continue };
        // The rules are as they were when this path was last judged.
        match (scanner.nodes.get(start).map(|node| node.state), stat.is_folder()) {
            _ if start.is_empty() => walk.admit(start.clone(), stat),
            (Some(State::File), false) => walk.admit(start.clone(), stat),
            (Some(State::Omitted { reason: Reason::Ignored, is_folder }), is_one) if is_folder == is_one => {
                walk.omit(start.clone(), stat, Reason::Ignored);
            }
            _ => walk.sort(scanner, own_home, start.clone(), stat),
        }
    }
    while !(walk.folders.is_empty() && walk.untracked.is_empty()) {
        cancel.check()?;
        // Each question is a run of git, so they wait until there is nothing else to do.
        if walk.folders.is_empty() {
            let untracked = std::mem::take(&mut walk.untracked);
            let ignored = checkout.ignored(
                &checkout.root,
                &Vec::from_iter(untracked.iter().map(|(path, _)| path.as_slice())),
            )?;
            for (path, stat) in untracked {
                if ignored.contains(&path) {
                    walk.omit(path, stat, Reason::Ignored)
                } else {
                    walk.admit(path, stat)
                }
            }
        }
        let folders = std::mem::take(&mut walk.folders);
        // Watched before it is listed, so that nothing falls between the two.
        for (path, _) in &folders {
            scanner.watcher =
                scanner.watcher.take().and_then(|watcher| watcher.watch(&checkout.on_disk(path), path));
        }
        let listings = list_all(checkout, &folders, now);
        for ((path, stat), listing) in folders.into_iter().zip(listings) {
            let children =
                if path.is_empty() { Ok(listing.cannot("read", &checkout.root)?) } else { listing };
            for (child, stat) in walk.enter(scanner, path, stat, children) {
                walk.sort(scanner, own_home, child, stat);
            }
        }
    }
    walk.found.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    walk.add_absent(scanner, starts);
    Ok(walk.found)
}

#[derive(Default)]
struct Walk {
    found: Vec<Found>,
    /// To be listed.
    folders: Vec<(BString, Stat)>,
    /// To be put to the ignore rules.
    untracked: Vec<(BString, Stat)>,
}

impl Walk {
    fn sort(&mut self, scanner: &Scanner, own_home: Option<&[u8]>, path: BString, stat: Stat) {
        let is_tracked = match scanner.index.get(&path) {
            Some(tracked) if !stat.is_folder() || tracked.entry.mode == Mode::Submodule => true,
            _ => stat.is_folder() && !scanner.index.below(&path).is_empty(),
        };
        if own_home == Some(&path) {
            self.omit(path, stat, Reason::Ignored);
        } else if is_tracked {
            self.admit(path, stat);
        } else {
            self.untracked.push((path, stat));
        }
    }

    fn admit(&mut self, path: BString, stat: Stat) {
        match stat.mode {
            _ if is_reserved(split(&path).1, stat.mode) => self.omit(path, stat, Reason::ReservedName),
            Some(Mode::Folder) => self.folders.push((path, stat)),
            Some(_) => self.found.push(Found { path, state: State::File, stat }),
            None if stat.stamp.is_some() => self.omit(path, stat, Reason::SpecialFile),
            None => self.omit(path, stat, Reason::Unreadable),
        }
    }

    fn omit(&mut self, path: BString, stat: Stat, reason: Reason) {
        self.found.push(Found { path, state: State::Omitted { reason, is_folder: stat.is_folder() }, stat });
    }

    /// Records a listed folder, and returns those of its children that count.
    fn enter(
        &mut self,
        scanner: &Scanner,
        path: BString,
        stat: Stat,
        listing: Listing,
    ) -> Vec<(BString, Stat)> {
        let is_git = |(child, _): &(BString, Stat)| split(child).1 == b".git";
        let is_submodule =
            scanner.index.get(&path).is_some_and(|tracked| tracked.entry.mode == Mode::Submodule);
        let is_own = path.is_empty() || !scanner.index.below(&path).is_empty();
        match listing {
            Err(cause) if is_gone(&cause) => {}
            Err(_) => self.omit(path, stat, Reason::Unreadable),
            Ok(children) if is_submodule && children.is_empty() => {
                self.found.push(Found { path, state: State::Absent, stat })
            }
            Ok(_) if is_submodule => self.omit(path, stat, Reason::Submodule),
            Ok(children) if !is_own && children.iter().any(is_git) => {
                self.omit(path, stat, Reason::NestedRepository)
            }
            Ok(mut children) => {
                children.retain(|child| !is_git(child));
                self.found.extend((!path.is_empty()).then_some(Found { path, state: State::Folder, stat }));
                return children;
            }
        }
        Vec::new()
    }

    /// Tracked files outside a sparse checkout, or in a folder that cannot be read, are not deleted.
    fn add_absent(&mut self, scanner: &Scanner, starts: &BTreeSet<BString>) {
        let state = |path: &[u8]| {
            Some(self.found[self.found.binary_search_by(|found| found.path.as_slice().cmp(path)).ok()?].state)
        };
        let tracked = starts
            .iter()
            .flat_map(|start| scanner.index.get(start).into_iter().chain(scanner.index.below(start)));
        let sparse = tracked.filter(|tracked| {
            tracked.is_sparse
                && state(&tracked.path).is_none()
                && parents(&tracked.path).all(|above| state(above) != Some(State::File))
        });
        let unreadable = State::Omitted { reason: Reason::Unreadable, is_folder: true };
        let hidden = self
            .found
            .iter()
            .filter(|found| found.state == unreadable)
            .flat_map(|found| scanner.index.below(&found.path));
        let absent: BTreeSet<&BString> = sparse.chain(hidden).map(|tracked| &tracked.path).collect();
        if !absent.is_empty() {
            let absent = absent.into_iter().map(|path| Found {
                path: path.clone(),
                state: State::Absent,
                stat: Stat::default(),
            });
            self.found.extend(absent);
            self.found.sort_by(|a, b| a.path.cmp(&b.path));
        }
    }
}

impl Stat {
    /// `None` if it is gone.
    fn of(file: io::Result<Metadata>, now: SystemTime) -> Option<Self> {
        let file = match file {
            Ok(file) => file,
            Err(cause) => return (!is_gone(&cause)).then(Self::default),
        };
        let mode = match file.file_type() {
            kind if kind.is_dir() => Some(Mode::Folder),
            kind if kind.is_symlink() => Some(Mode::Link),
            kind if !kind.is_file() => None,
            _ if file.mode() & 0o100 == 0 => Some(Mode::File),
            _ => Some(Mode::Executable),
        };
        // Some file systems keep whole seconds, or pairs of them; the others tick with the kernel.
        let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
        let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
        Some(Self {
            mode,
            stamp: Some(Stamp::of(&file)),
            is_settled: now.duration_since(UNIX_EPOCH).is_ok_and(|now| changed + tick < now),
            is_linked: is_linked(&file),
            permissions: (file.mode() & 0o777) as u16,
            size: file.len(),
        })
    }

    fn is_folder(&self) -> bool {
        self.mode == Some(Mode::Folder)
    }
}

pub fn is_linked(file: &Metadata) -> bool {
    file.is_file() && file.nlink() > 1
}

pub fn is_gone(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// Names that some file system takes for git's own files. `git fsck` rejects a tree with one.
fn is_reserved(name: &[u8], mode: Option<Mode>) -> bool {
    let is = |reserved: &str| {
        name.split_str("\\").any(|part| {
            let stem = part.split_str(":").next().unwrap_or(part);
            stem.trim_end_with(|c| c == '.' || c == ' ').eq_ignore_ascii_case(reserved.as_bytes())
        })
    };
    let is_file = mode.is_some_and(Mode::is_file);
    name.find_byteset(b"gG").is_some()
        && (is(".git")
            || is("git~1")
            || (!is_file && is(".gitmodules"))
            || (mode == Some(Mode::Folder) && is(".gitattributes")))
}

fn list_all(checkout: &Checkout, folders: &[(BString, Stat)], now: SystemTime) -> Vec<Listing> {
    let next = AtomicUsize::new(0);
    let work = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(positions.map_while(|at| Some((at, list(checkout, &folders.get(at)?.0, now)))))
    };
    let helpers = match folders.len() / FOLDERS_PER_THREAD {
        0 => 0,
        wanted => wanted.min(std::thread::available_parallelism().map_or(1, usize::from).min(8) - 1),
    };
    let mut listings = std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(work)).collect();
        let mut listings = work();
        for helper in helpers {
            listings.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        listings
    });
    listings.sort_unstable_by_key(|(at, _)| *at);
    listings.into_iter().map(|(_, listing)| listing).collect()
}

fn list(checkout: &Checkout, folder: &[u8], now: SystemTime) -> Listing {
    let mut children = Vec::new();
    for entry in std::fs::read_dir(checkout.on_disk(folder))? {
        let entry = entry?;
        let stat = Stat::of(entry.metadata(), now);
        children.extend(stat.map(|stat| (join(folder, entry.file_name().as_encoded_bytes()), stat)));
    }
    Ok(children)
}
