//! The user's index as git reads it, so split and sparse ones are alike here.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};

use super::{Checkout, Rules, Stamp};
use crate::error::{Code, Error, Result};
use crate::git::objects::{Entry, Mode, Oid};

/// Sorted by path, each path once.
#[derive(Debug, Default)]
pub struct Index(Vec<Tracked>);

#[derive(Debug)]
pub struct Tracked {
    pub path: BString,
    /// Our side, in a conflict.
    pub entry: Entry,
    /// A file with this stamp is what git turned into `entry`.
    pub stamp: Option<Stamp>,
    /// Outside a sparse checkout, so its absence from disk is no deletion.
    pub is_sparse: bool,
}

/// Looks paths up at the cost of one comparison each, as long as they come in order.
pub struct Cursor<'a> {
    index: &'a Index,
    next: usize,
}

impl Checkout {
    pub fn index_file(&self) -> PathBuf {
        self.repository.git_dir.join("index")
    }

    pub fn index(&self, rules: &Rules) -> Result<Index> {
        let Ok(file) = self.index_file().metadata() else { return Ok(Index::default()) };
        let written = [file.mtime() as u32, file.mtime_nsec() as u32];
        let listing = self
            .git()
            // Otherwise the flags depend on which files are on disk at this moment.
            .args(["-c", "sparse.expectFilesOutsideOfPatterns=true"])
            .args(["ls-files", "-z", "-t", "--stage", "--debug"])
            .run()?;
        let (mut rest, mut entries) = (listing.as_slice(), Vec::<Tracked>::new());
        while !rest.is_empty() {
            let (tracked, stage) = parse(&mut rest, written, rules).ok_or_else(|| {
                Error::new(Code::GitFailed, "cannot read the output of git ls-files", "use git 2.39 or newer")
            })?;
            match entries.last_mut() {
                Some(last) if last.path == tracked.path && stage == b"2" => *last = tracked,
                Some(last) if last.path == tracked.path => {}
                _ => entries.push(tracked),
            }
        }
        entries.shrink_to_fit();
        Ok(Index(entries))
    }
}

impl Index {
    pub fn get(&self, path: &[u8]) -> Option<&Tracked> {
        self.search(path).ok().map(|at| &self.0[at])
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { index: self, next: 0 }
    }

    /// Everything inside `folder`; the empty path is the top.
    pub fn below(&self, folder: &[u8]) -> &[Tracked] {
        if folder.is_empty() {
            return &self.0;
        }
        let prefix = [folder, b"/"].concat();
        let rest = &self.0[self.0.partition_point(|tracked| tracked.path < prefix)..];
        &rest[..rest.partition_point(|tracked| tracked.path.starts_with(&prefix))]
    }

    fn search(&self, path: &[u8]) -> Result<usize, usize> {
        self.0.binary_search_by(|tracked| tracked.path.as_slice().cmp(path))
    }
}

impl<'a> Cursor<'a> {
    pub fn get(&mut self, path: &[u8]) -> Option<&'a Tracked> {
        let is_next = self.index.0.get(self.next).is_some_and(|tracked| tracked.path == path);
        let found = if is_next { Ok(self.next) } else { self.index.search(path) };
        self.next = found.map_or_else(|gap| gap, |at| at + 1);
        found.ok().map(|at| &self.index.0[at])
    }
}

/// Takes "TAG MODE OID STAGE\tPATH\0" and its five lines of stat data.
fn parse<'a>(rest: &mut &'a [u8], written: [u32; 2], rules: &Rules) -> Option<(Tracked, &'a [u8])> {
    let mut take = |end: u8| {
        let (field, after) = rest.split_at(rest.find_byte(end)?);
        *rest = &after[1..];
        Some(field)
    };
    let (tag, mode, oid, stage, path) = (take(b' ')?, take(b' ')?, take(b' ')?, take(b'\t')?, take(0)?);
    let mut pair = || {
        let mut line = take(b'\n')?.iter().copied();
        Some([(); 2].map(|()| {
            let digits =
                line.by_ref().skip_while(|byte| !byte.is_ascii_digit()).take_while(u8::is_ascii_digit);
            digits.fold(0u32, |sum, digit| sum.wrapping_mul(10).wrapping_add((digit - b'0').into()))
        }))
    };
    let (ctime, mtime, [_, inode], _owner, [size, _]) = (pair()?, pair()?, pair()?, pair()?, pair()?);
    // A file changed in the tick in which the index was written may have changed again unseen.
    // git marks such entries, once it notices them, with a size of zero.
    let certain = stage == b"0" && ctime < written && size > 0;
    let tracked = Tracked {
        path: path.into(),
        entry: Entry { mode: Mode::parse(mode)?, oid: Oid::from_hex(oid)? },
        stamp: certain.then(|| Stamp::new([ctime[0], ctime[1], mtime[0], mtime[1]], inode, size)),
        // Without a sparse checkout the flag only hides local edits, and a deletion is real.
        is_sparse: rules.is_sparse && tag == b"S",
    };
    Some((tracked, stage))
}
