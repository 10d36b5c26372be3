//! The watcher on Linux. The kernel queues an event before the write that caused it returns, so
//! emptying the queue sees every write that finished earlier. No thread reads it in between.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bstr::BString;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use crate::checkpoint::paths::join;

/// File systems that only this kernel writes: ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS, bcachefs.
const LOCAL: [u32; 8] =
    [0xEF53, 0x58465342, 0x9123683E, 0x01021994, 0x794C7630, 0x2FC12FC1, 0xF2F52010, 0xCA451A4E];
/// A writer that never pauses could otherwise keep the queue from ever being empty.
const MOST_EVENTS: usize = 100_000;

pub struct Watcher {
    queue: OwnedFd,
    folders: Mutex<Folders>,
    /// A folder could not be watched, as when the system has too few watches.
    has_gap: AtomicBool,
}

#[derive(Default)]
struct Folders {
    visited: HashMap<i32, BString>,
    /// Watches from before the full scan that is under way.
    unvisited: HashMap<i32, BString>,
}

impl Watcher {
    pub(super) fn new(root: &Path) -> Option<Self> {
        let queue =
            is_local(root).then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK))?.ok()?;
        Some(Self { queue, folders: Mutex::default(), has_gap: AtomicBool::new(false) })
    }

    pub(super) fn cleared(self) -> Self {
        self.drain();
        let mut folders = self.folders();
        folders.unvisited = std::mem::take(&mut folders.visited);
        drop(folders);
        self
    }

    pub fn watch(&self, on_disk: &Path, folder: &BString) {
        if self.has_gap.load(Ordering::Relaxed) {
            return;
        }
        // A write through a mapping raises no event but the one for closing the file.
        let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        let flags = changes | names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW;
        let was_watched = |watch| self.folders().unvisited.remove(&watch).is_some();
        match inotify::add_watch(&self.queue, on_disk, flags) {
            Ok(watch) if was_watched(watch) || is_local(on_disk) => {
                self.folders().visited.insert(watch, folder.clone());
            }
            // Its parent reports when that changes.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Ok(_) | Err(_) => {
                tracing::info!("cannot watch {}; steps there scan in full", on_disk.display());
                self.has_gap.store(true, Ordering::Relaxed);
            }
        }
    }

    /// After a walk: stops watching the folders that it no longer entered, or all if it left a gap.
    pub fn settled(self) -> Option<Self> {
        for watch in std::mem::take(&mut self.folders().unvisited).into_keys() {
            let _ = inotify::remove_watch(&self.queue, watch);
        }
        (!self.has_gap.load(Ordering::Relaxed)).then_some(self)
    }

    /// The paths that had events since the last call; `None` if some were lost.
    pub fn drain(&self) -> Option<BTreeSet<BString>> {
        let folders = &mut self.folders().visited;
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut paths, mut is_whole) = (BTreeSet::new(), true);
        for _ in 0..MOST_EVENTS {
            let event = match events.next() {
                Ok(event) => event,
                Err(cause) => return (is_whole && cause == Errno::AGAIN).then_some(paths),
            };
            is_whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            if let Some(folder) = folders.get(&event.wd()) {
                paths.insert(
                    event.file_name().map_or_else(|| folder.clone(), |name| join(folder, name.to_bytes())),
                );
            }
            if event.events().contains(ReadFlags::IGNORED) {
                folders.remove(&event.wd());
            }
        }
        None
    }

    fn folders(&self) -> MutexGuard<'_, Folders> {
        self.folders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_local(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
}
