//! The watcher on Linux. The kernel queues an event before the write that caused it returns, so
//! emptying the queue sees every write that finished earlier. No thread reads it in between.

use std::collections::{BTreeSet, HashMap};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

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
    folders: HashMap<i32, BString>,
    /// Watches from before the full scan that is under way.
    unvisited: HashMap<i32, BString>,
}

impl Watcher {
    pub(super) fn new(root: &Path) -> Option<Self> {
        let queue =
            is_local(root).then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK))?.ok()?;
        Some(Self { queue, folders: HashMap::new(), unvisited: HashMap::new() })
    }

    pub(super) fn cleared(mut self) -> Self {
        self.drain();
        self.unvisited = std::mem::take(&mut self.folders);
        self
    }

    /// `None` if the folder cannot be watched, as when the system has too few watches.
    pub fn watch(mut self, on_disk: &Path, folder: &BString) -> Option<Self> {
        // A write through a mapping raises no event but the one for closing the file.
        let changes = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let names = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE | WatchFlags::MOVE_SELF;
        match inotify::add_watch(
            &self.queue,
            on_disk,
            changes | names | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW,
        ) {
            Ok(watch) if self.unvisited.remove(&watch).is_some() || is_local(on_disk) => {
                self.folders.insert(watch, folder.clone());
            }
            // Its parent reports when that changes.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => {}
            Ok(_) | Err(_) => {
                tracing::info!("cannot watch {}; steps there scan in full", on_disk.display());
                return None;
            }
        }
        Some(self)
    }

    /// Stops watching the folders that a full scan no longer entered.
    pub fn drop_unvisited(&mut self) {
        for (watch, _) in self.unvisited.drain() {
            let _ = inotify::remove_watch(&self.queue, watch);
        }
    }

    /// The paths that had events since the last call; `None` if some were lost.
    pub fn drain(&mut self) -> Option<BTreeSet<BString>> {
        let mut buffer = [MaybeUninit::uninit(); 16 << 10];
        let mut events = inotify::Reader::new(&self.queue, &mut buffer);
        let (mut paths, mut is_whole) = (BTreeSet::new(), true);
        for _ in 0..MOST_EVENTS {
            let event = match events.next() {
                Ok(event) => event,
                Err(cause) => return (is_whole && cause == Errno::AGAIN).then_some(paths),
            };
            is_whole &= !event.events().intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT);
            if let Some(folder) = self.folders.get(&event.wd()) {
                paths.insert(
                    event.file_name().map_or_else(|| folder.clone(), |name| join(folder, name.to_bytes())),
                );
            }
            if event.events().contains(ReadFlags::IGNORED) {
                self.folders.remove(&event.wd());
            }
        }
        None
    }
}

fn is_local(folder: &Path) -> bool {
    rustix::fs::statfs(folder).is_ok_and(|system| LOCAL.contains(&(system.f_type as u32)))
}
