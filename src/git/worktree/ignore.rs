//! Ignore rules, as git itself reads them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::paths;
use crate::error::Result;
use crate::git::Repository;

impl Repository {
    /// The untracked files that match the patterns in `rules`, a file like `.gitignore`.
    pub fn untracked_matching(&self, rules: &Path) -> Result<Vec<PathBuf>> {
        let list = self.git().args(["ls-files", "-z", "--others", "--ignored", "--exclude-from"]).arg(rules);
        Ok(paths(&list.run()?))
    }

    /// Those of `files` that this work tree ignores and does not track. None may lie behind a link.
    pub fn ignored_among<'a>(&self, files: impl Iterator<Item = &'a PathBuf>) -> Result<BTreeSet<PathBuf>> {
        // With "./" in front, a name that starts with a colon is no pathspec magic.
        let lines = files.flat_map(|file| [b"./", file.as_os_str().as_encoded_bytes(), b"\0"]);
        let input = lines.collect::<Vec<&[u8]>>().concat();
        let mut git = self.git().args(["check-ignore", "-z", "--stdin"]).input(input);
        let output = git.output()?;
        if !matches!(output.status.code(), Some(0 | 1)) {
            return Err(git.failure(&output));
        }
        Ok(paths(&output.stdout).iter().map(|path| path.components().skip(1).collect()).collect())
    }
}
