//! A cloned repository is a stranger: what its settings would run or place needs the user's word.

use std::path::PathBuf;

use super::file::File;
use super::{Home, PROJECT_FILE};
use crate::error::Result;
use crate::git::Repository;
use crate::system::files;

/// What a project file asks to be trusted with. Any change to it voids the trust.
#[derive(Debug)]
pub struct Request {
    pub repo: PathBuf,
    pub setup: Option<Vec<String>>,
    pub root: Option<PathBuf>,
}

impl Request {
    /// `None` if the project asks for nothing.
    pub fn read(repository: &Repository) -> Result<Option<Self>> {
        let file = File::read(&repository.work_tree()?.join(PROJECT_FILE))?;
        Ok(Self::of(repository, &file))
    }

    pub(super) fn of(repository: &Repository, file: &File) -> Option<Self> {
        let (setup, root) = (file.worktree.setup.clone(), file.worktree.root.clone());
        (setup.is_some() || root.is_some()).then(|| Self { repo: repository.path().to_owned(), setup, root })
    }

    pub fn is_granted(&self, home: &Home) -> bool {
        std::fs::read(self.path(home)).is_ok_and(|granted| granted == self.wording())
    }

    pub fn grant(&self, home: &Home) -> Result<()> {
        files::replace(&self.path(home), &self.wording())
    }

    fn wording(&self) -> Vec<u8> {
        let repo = self.repo.to_string_lossy();
        serde_json::json!({"repo": repo, "setup": self.setup, "root": self.root}).to_string().into_bytes()
    }

    fn path(&self, home: &Home) -> PathBuf {
        home.join("trust").join(format!("{}.json", files::path_digest(&self.repo)))
    }
}
