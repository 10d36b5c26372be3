//! Remembers on disk which blob each file had, so that a new process need not read it again.
//!
//! It is replaced in one step, takes no lock, and may be deleted at any time.

use std::io::Write;
use std::path::PathBuf;

use bstr::{ByteSlice, ByteVec};
use serde::{Deserialize, Serialize};

use super::{Node, Nodes, Scanner, State};
use crate::checkpoint::WorkTree;
use crate::git::files::Stamp;
use crate::git::objects::{Entry, Oid};
use crate::system::files;

#[derive(Serialize, Deserialize)]
struct Cache {
    /// Holds all the blobs, so while it exists they do.
    tree: Oid,
    attributes: String,
    files: Vec<File>,
}

/// The escaped path, then the fields of its node.
#[derive(Serialize, Deserialize)]
struct File(String, Entry, Stamp, u16, Option<u16>, bool);

pub fn load(work_tree: &WorkTree, attributes: &str) -> Option<Nodes> {
    let cache: Cache = serde_json::from_slice(&std::fs::read(path(work_tree)).ok()?).ok()?;
    if cache.attributes != attributes || !work_tree.store.has(cache.tree).ok()? {
        return None;
    }
    let nodes = cache.files.into_iter().map(|File(path, entry, stamp, permissions, filter, is_verbatim)| {
        let node = Node {
            state: State::File,
            entry: Some(entry),
            stamp: Some(stamp),
            permissions,
            filter,
            is_verbatim,
        };
        (Vec::unescape_bytes(path).into(), node)
    });
    Some(nodes.collect())
}

pub fn save(work_tree: &WorkTree, scanner: &Scanner) {
    let files = scanner.nodes.iter().filter_map(|(path, node)| {
        let Node { entry, stamp, permissions, filter, is_verbatim, .. } = *node;
        Some(File(path.escape_bytes().to_string(), entry?, stamp?, permissions, filter, is_verbatim))
    });
    let write = || {
        let cache =
            Cache { tree: scanner.tree?, attributes: scanner.attributes.clone(), files: files.collect() };
        let path = path(work_tree);
        files::create_private_dir(path.parent()?).ok()?;
        let mut draft = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
        draft.write_all(&serde_json::to_vec(&cache).ok()?).ok()?;
        draft.persist(path).ok()
    };
    // Without it the next scan is only slower.
    let _ = write();
}

pub fn discard(work_tree: &WorkTree) {
    let _ = std::fs::remove_file(path(work_tree));
}

fn path(work_tree: &WorkTree) -> PathBuf {
    crate::checkpoint::gc::scan_caches(&work_tree.home)
        .join(format!("{}.json", files::path_digest(work_tree.root())))
}
