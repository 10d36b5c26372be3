//! Trial merges. The objects that they write stay out of the user's repository.

use bstr::ByteSlice;
use tempfile::TempDir;

use super::Commit;
use crate::error::{IoContext, Result};
use crate::git::Repository;
use crate::git::command::Git;

pub struct Trial<'a> {
    repository: &'a Repository,
    objects: TempDir,
}

impl<'a> Trial<'a> {
    pub fn of(repository: &'a Repository) -> Result<Self> {
        let objects = tempfile::tempdir().cannot("create a folder in", &std::env::temp_dir())?;
        let (info, shared) = (objects.path().join("info"), repository.common_dir.join("objects"));
        std::fs::create_dir(&info)
            .and_then(|()| std::fs::write(info.join("alternates"), shared.as_os_str().as_encoded_bytes()))
            .cannot("write", &info)?;
        Ok(Self { repository, objects })
    }

    /// For each of `commits`, the tree that merging `tip` into it gives; `None` for a conflict.
    pub fn merge(&self, commits: &[&Commit], tip: &str) -> Result<Vec<Option<String>>> {
        let merges: String = commits.iter().map(|commit| format!("{} {tip}\n", commit.id)).collect();
        let results =
            self.git().args(["merge-tree", "--stdin", "--name-only", "--no-messages"]).input(merges).run()?;
        let tree = |result: &[u8]| Some(result.strip_prefix(b"1\0")?.to_str_lossy().into_owned());
        Ok(results.split_str("\0\0").take(commits.len()).map(tree).collect())
    }

    /// Each changed file with its counts of added and deleted lines, to be compared as a whole.
    pub fn extent(&self, from: &str, to: &str) -> Result<Vec<u8>> {
        self.git()
            .args(["diff-tree", "-r", "-z", "--numstat", "--no-renames", "--end-of-options", from, to])
            .run()
    }

    fn git(&self) -> Git {
        self.repository.offline().env("GIT_OBJECT_DIRECTORY", self.objects.path())
    }
}
