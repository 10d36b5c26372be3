//! Compares and merges the bytes of files, in memory.

use git2::{DiffOptions, MergeFileInput, Patch};

/// git's test: a NUL near the start.
pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8000)].contains(&0)
}

/// Lines added and deleted; `None` for binary files.
pub fn count_lines(old: &[u8], new: &[u8]) -> Option<(usize, usize)> {
    if is_binary(old) || is_binary(new) {
        return None;
    }
    let patch = Patch::from_buffers(old, None, new, None, Some(DiffOptions::new().force_text(true))).ok()?;
    patch.line_stats().ok().map(|(_, adds, dels)| (adds, dels))
}

/// The three-way merge of text; `None` on a conflict.
pub fn merge(base: &[u8], ours: &[u8], theirs: &[u8]) -> Option<Vec<u8>> {
    if [base, ours, theirs].into_iter().any(is_binary) {
        return None;
    }
    let [base, ours, theirs] = [base, ours, theirs].map(|bytes| {
        let mut input = MergeFileInput::new();
        input.content(bytes).path("file");
        input
    });
    // Starts libgit2, which `merge_file` takes for granted.
    git2::opts::enable_caching(false);
    let merged =
        git2::merge_file(&base, &ours, &theirs, None).ok().filter(|merged| merged.is_automergeable())?;
    Some(merged.content().to_vec())
}
