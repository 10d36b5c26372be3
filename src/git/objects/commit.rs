//! Unsigned commits by worktally. They need no git identity and pass no hook.

use bstr::{BString, ByteSlice};
use jiff::Timestamp;

use super::{Kind, Oid, Store, damaged};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Commit {
    pub tree: Oid,
    /// The first one.
    pub parent: Option<Oid>,
    pub message: BString,
}

impl Store {
    pub fn commit(&self, oid: Oid) -> Result<Commit> {
        let bytes = self.backend.read(Kind::Commit, oid)?;
        let (header, message) = bytes.split_once_str("\n\n").unwrap_or((&bytes, b""));
        let field = |name: &[u8]| header.lines().find_map(|line| Oid::from_hex(line.strip_prefix(name)?));
        let tree = field(b"tree ").ok_or_else(|| damaged(format!("{oid} is not a commit")))?;
        Ok(Commit { tree, parent: field(b"parent "), message: message.into() })
    }

    pub fn write_commit(&self, Commit { tree, parent, message }: &Commit, at: Timestamp) -> Result<Oid> {
        let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
        let who = format!("worktally <worktally@localhost> {} +0000", at.as_second());
        let header = format!("tree {tree}\n{parent}author {who}\ncommitter {who}\n\n");
        self.backend.write(Kind::Commit, &[header.as_bytes(), message].concat())
    }
}
