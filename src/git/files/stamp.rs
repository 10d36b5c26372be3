//! What `stat` says of a file, as one number that changes whenever the file does.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Unlike git, it counts the nanoseconds of ctime, so an edit whose mtime was put back is seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(u64);

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        let times = [file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec()];
        // Cut to 32 bits, as in git's index.
        Self::new(times.map(|time| time as u32), file.ino() as u32, file.size() as u32)
    }

    /// `None` if there is no such file.
    pub fn at(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    pub(super) fn new(times: [u32; 4], inode: u32, size: u32) -> Self {
        let mut hasher = DefaultHasher::new();
        (times, inode, size).hash(&mut hasher);
        Self(hasher.finish())
    }
}
