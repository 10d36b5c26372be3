//! Tells a step which paths changed, so that it need not stat every file.
//!
//! It is a cache: where it is off, unsupported or in doubt, the step scans in full.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod heap;
#[cfg(target_os = "linux")]
mod inotify;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

#[cfg(target_os = "linux")]
pub(super) use self::inotify::Watcher;
#[cfg(not(target_os = "linux"))]
pub(super) use self::unsupported::Watcher;
use crate::settings::Home;

static ENABLED: AtomicBool = AtomicBool::new(false);

/// For a process that lives long enough to gain: it watches what it scans, and takes hooks' steps.
pub fn enable(home: &Home) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    heap::share_between_threads();
    ENABLED.store(true, Ordering::Relaxed);
    super::handover::listen(home);
}

impl Watcher {
    /// A watcher with no past, for a full scan that is about to name every folder again.
    pub(super) fn restart(earlier: Option<Self>, root: &Path) -> Option<Self> {
        earlier.map(Self::cleared).or_else(|| ENABLED.load(Ordering::Relaxed).then(|| Self::new(root))?)
    }
}
