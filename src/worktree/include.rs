//! Copies the ignored files that `.worktreeinclude` names, such as `.env`, into a new worktree.
//!
//! Nothing is copied where git would offer to commit it, over another file, or through a link.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::error::{IoContext, Result};
use crate::git::Repository;
use crate::system::files;
use crate::text;

const RULES: &str = ".worktreeinclude";

/// Returns a warning if some files had to stay behind.
pub(super) fn copy(source: &Repository, worktree: &Repository) -> Result<Option<String>> {
    let (Some(from), Some(to)) = (&source.root, &worktree.root) else { return Ok(None) };
    if files::read_text(&from.join(RULES))?.is_none() {
        return Ok(None);
    }
    let wanted = source.ignored_among(source.untracked_matching(&from.join(RULES))?.iter())?;
    let is_file = |path: &&PathBuf| {
        from.join(path).symlink_metadata().is_ok_and(|found| found.is_file() || found.is_symlink())
    };
    let is_readable = |path: &&PathBuf| from.join(path).is_symlink() || File::open(from.join(path)).is_ok();
    let allowed = worktree
        .ignored_among(wanted.iter().filter(is_file).filter(is_readable).filter(|path| is_free(to, path)))?;
    for path in &allowed {
        copy_file(&from.join(path), &to.join(path)).cannot("copy", &from.join(path))?;
    }
    let left = text::list(wanted.difference(&allowed).map(|path| path.display()), 10);
    Ok((!left.is_empty())
        .then(|| format!("{RULES} names files that cannot be read, or that the new worktree does not ignore or has no place for; not copied: {left}")))
}

fn is_free(root: &Path, path: &Path) -> bool {
    let found = |part: &Path| root.join(part).symlink_metadata().ok();
    found(path).is_none() && path.ancestors().skip(1).filter_map(found).all(|folder| folder.is_dir())
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let missing = from.ancestors().zip(to.ancestors()).skip(1).take_while(|(_, folder)| !folder.exists());
    for (model, folder) in Vec::from_iter(missing).into_iter().rev() {
        // A key may be private by its folder alone.
        DirBuilder::new().mode(model.metadata()?.mode() | 0o700).create(folder)?;
    }
    if from.is_symlink() {
        return std::os::unix::fs::symlink(from.read_link()?, to);
    }
    reflink_copy::reflink_or_copy(from, to)?;
    std::fs::set_permissions(to, from.metadata()?.permissions())
}
