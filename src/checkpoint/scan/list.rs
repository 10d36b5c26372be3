//! Reads folders and stats what is in them, on several threads.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bstr::BString;

use super::Scanner;
use crate::checkpoint::paths::{join, split};
use crate::git::GIT_DIRECTORY;
use crate::git::files::{Checkout, Cursor, Index, Stamp};
use crate::git::objects::Mode;

/// Fewer folders than this are not worth a thread.
const FOLDERS_PER_THREAD: usize = 16;
const MOST_THREADS: usize = 8;

#[derive(Default)]
pub struct Listing {
    /// Sorted by path, and without `.git`.
    pub children: Vec<Child>,
    /// Whether it has a `.git`, or is a git directory itself.
    pub has_git: bool,
}

pub struct Child {
    pub path: BString,
    pub stat: Stat,
    /// For a folder: whether anything in it is.
    pub is_tracked: bool,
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

/// The listing of each of `folders`, in their order.
pub fn list_all(
    scanner: &Scanner,
    checkout: &Checkout,
    folders: &[(BString, Stat)],
    now: SystemTime,
) -> Vec<io::Result<Listing>> {
    let next = AtomicUsize::new(0);
    let work = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(
            positions.map_while(|at| Some((at, list(scanner, checkout, &folders.get(at)?.0, now)))),
        )
    };
    let helpers = match folders.len() / FOLDERS_PER_THREAD {
        0 => 0,
        wanted => {
            wanted.min(std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS) - 1)
        }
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

fn list(scanner: &Scanner, checkout: &Checkout, folder: &BString, now: SystemTime) -> io::Result<Listing> {
    let on_disk = checkout.on_disk(folder);
    // Watched before it is listed, so that nothing falls between the two.
    scanner.watcher.iter().for_each(|watcher| watcher.watch(&on_disk, folder));
    let mut listing = Listing::default();
    for entry in std::fs::read_dir(on_disk)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == ".git" {
            listing.has_git = true;
        } else if let Some(stat) = Stat::of(entry.metadata(), now) {
            listing.children.push(Child {
                path: join(folder, name.as_encoded_bytes()),
                stat,
                is_tracked: false,
            });
        }
    }
    listing.children.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    let has = |name: &&str| {
        listing.children.binary_search_by(|child| split(&child.path).1.cmp(name.as_bytes())).is_ok()
    };
    listing.has_git |= GIT_DIRECTORY.iter().all(has);
    let mut cursor = scanner.index.cursor();
    for child in &mut listing.children {
        child.is_tracked = is_tracked(&scanner.index, &mut cursor, &child.path, child.stat);
    }
    Ok(listing)
}

pub fn is_tracked(index: &Index, cursor: &mut Cursor<'_>, path: &[u8], stat: Stat) -> bool {
    match cursor.get(path) {
        Some(tracked) if !stat.is_folder() || tracked.entry.mode == Mode::Submodule => true,
        _ => stat.is_folder() && !index.below(path).is_empty(),
    }
}

impl Stat {
    /// `None` if it is gone.
    pub fn of(file: io::Result<Metadata>, now: SystemTime) -> Option<Self> {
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

    pub fn is_folder(&self) -> bool {
        self.mode == Some(Mode::Folder)
    }
}

pub fn is_linked(file: &Metadata) -> bool {
    file.is_file() && file.nlink() > 1
}

pub fn is_gone(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}
