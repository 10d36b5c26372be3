//! Lists what is on disk at and below some paths, and sorts out what a checkpoint leaves out.
//!
//! It follows no link and enters no ignored folder that has no tracked file.

use std::collections::BTreeSet;
use std::io;
use std::time::SystemTime;

use bstr::{BString, ByteSlice};

use super::list::{Child, Listing, Stat, is_gone, is_tracked, list_all};
use super::{Scanner, State};
use crate::checkpoint::paths::{parents, split};
use crate::checkpoint::{Reason, WorkTree};
use crate::error::{IoContext, Result};
use crate::git::objects::Mode;
use crate::system::Cancel;

pub struct Found {
    pub path: BString,
    pub state: State,
    pub stat: Stat,
}

/// Sorted by path.
pub fn walk(
    scanner: &Scanner,
    work_tree: &WorkTree,
    starts: &BTreeSet<BString>,
    cancel: &Cancel,
) -> Result<Vec<Found>> {
    let (checkout, now) = (&work_tree.checkout, SystemTime::now());
    // They hold the checkpoints themselves, so they stay out even if someone has tracked them.
    let own = [
        (work_tree.home.path(), Reason::Ignored),
        (&checkout.repository.common_dir, Reason::NestedRepository),
    ];
    let own = own.into_iter().filter_map(|(path, reason)| {
        Some((path.strip_prefix(&checkout.root).ok()?.as_os_str().as_encoded_bytes().into(), reason))
    });
    let mut walk = Walk { own: own.collect(), ..Walk::default() };
    for start in starts {
        let Some(stat) = Stat::of(checkout.on_disk(start).symlink_metadata(), now) else { continue };
        // The rules are as they were when this path was last judged.
        match (scanner.nodes.get(start).map(|node| node.state), stat.is_folder()) {
            _ if start.is_empty() => walk.admit(start.clone(), stat),
            (Some(State::File), false) => walk.admit(start.clone(), stat),
            (Some(State::Omitted { reason: Reason::Ignored, is_folder }), is_one) if is_folder == is_one => {
                walk.omit(start.clone(), stat, Reason::Ignored);
            }
            _ => {
                let is_tracked = is_tracked(&scanner.index, &mut scanner.index.cursor(), start, stat);
                walk.sort(Child { path: start.clone(), stat, is_tracked });
            }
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
        let listings = list_all(scanner, checkout, &folders, now);
        for ((path, stat), listing) in folders.into_iter().zip(listings) {
            let listing = if path.is_empty() { Ok(listing.cannot("read", &checkout.root)?) } else { listing };
            for child in walk.enter(scanner, path, stat, listing) {
                walk.sort(child);
            }
        }
    }
    // This sort gains from the long runs that are in order already.
    walk.found.sort_by(|a, b| a.path.cmp(&b.path));
    walk.add_absent(scanner, starts);
    Ok(walk.found)
}

#[derive(Default)]
struct Walk {
    own: Vec<(BString, Reason)>,
    found: Vec<Found>,
    /// To be listed.
    folders: Vec<(BString, Stat)>,
    /// To be put to the ignore rules.
    untracked: Vec<(BString, Stat)>,
}

impl Walk {
    fn sort(&mut self, Child { path, stat, is_tracked }: Child) {
        if let Some(&(_, reason)) = self.own.iter().find(|(own, _)| *own == path) {
            self.omit(path, stat, reason);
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
        listing: io::Result<Listing>,
    ) -> Vec<Child> {
        let is_submodule =
            scanner.index.get(&path).is_some_and(|tracked| tracked.entry.mode == Mode::Submodule);
        let is_own = || path.is_empty() || !scanner.index.below(&path).is_empty();
        match listing {
            Err(cause) if is_gone(&cause) => {}
            Err(_) => self.omit(path, stat, Reason::Unreadable),
            Ok(listing) if is_submodule && listing.children.is_empty() && !listing.has_git => {
                self.found.push(Found { path, state: State::Absent, stat })
            }
            Ok(_) if is_submodule => self.omit(path, stat, Reason::Submodule),
            Ok(listing) if listing.has_git && !is_own() => self.omit(path, stat, Reason::NestedRepository),
            Ok(listing) => {
                self.found.extend((!path.is_empty()).then_some(Found { path, state: State::Folder, stat }));
                return listing.children;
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
