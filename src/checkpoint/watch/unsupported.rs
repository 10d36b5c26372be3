//! Other systems deliver events late and from a thread, so a step there scans in full.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::BString;

pub enum Watcher {}

impl Watcher {
    pub(super) fn new(_root: &Path) -> Option<Self> {
        None
    }

    pub(super) fn cleared(self) -> Self {
        self
    }

    pub fn watch(&self, _on_disk: &Path, _folder: &BString) {
        match *self {}
    }

    pub fn settled(self) -> Option<Self> {
        match self {}
    }

    pub fn drain(&self) -> Option<BTreeSet<BString>> {
        match *self {}
    }
}
