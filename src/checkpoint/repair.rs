//! Clears what a power cut can leave behind: empty objects, and our refs that lead to them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::WorkTree;
use super::chain::{PREFIX, STEPS, SYNCED};
use crate::error::{Code, IoContext, Result};
use crate::git::objects::Store;

const OURS: &str = "refs/worktally";

/// Files that hold nothing of use.
pub struct Damage {
    pub references: Vec<PathBuf>,
    pub objects: Vec<PathBuf>,
}

impl Damage {
    pub fn find(store: &Store) -> Result<Self> {
        Ok(Self { references: store.broken_references(OURS)?, objects: store.empty_objects() })
    }

    pub fn clear(&self, store: &Store) -> Result<()> {
        let remove = |file: &PathBuf| std::fs::remove_file(file).cannot("delete", Path::new(file));
        self.references.iter().chain(&self.objects).try_for_each(remove)?;
        if self.objects.is_empty() {
            return Ok(());
        }
        // Only steps are published before their objects are on disk.
        let references: HashMap<_, _> = store.references(PREFIX)?.into_iter().collect();
        for (name, &tip) in &references {
            if let Some(chain) = name.strip_suffix(STEPS)
                && !store.is_complete(tip, references.get(&format!("{chain}{SYNCED}")).copied())?
            {
                store.delete_reference(name, tip)?;
            }
        }
        Ok(())
    }
}

impl WorkTree {
    /// Runs `work`, and once more if it failed and there was damage to clear.
    pub(super) fn mended<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        let failure = match work() {
            Err(failure) if matches!(failure.code, Code::GitFailed | Code::IoFailed) => failure,
            outcome => return outcome,
        };
        match Damage::find(&self.store) {
            Ok(damage) if damage.references.len() + damage.objects.len() > 0 => {
                tracing::warn!("clearing broken checkpoint refs or objects after: {}", failure.message);
                damage.clear(&self.store)?;
                self.forget();
                work()
            }
            _ => Err(failure),
        }
    }
}
