//! A cloned repository is a stranger: what its settings would run or place needs the user's word.

use std::path::{Path, PathBuf};

use super::file::File;
use super::{Home, PROJECT_FILE};
use crate::error::{IoContext, Result};
use crate::git::Repository;
use crate::system::files;

/// What a project file asks to be trusted with. Any change to it voids the trust.
#[derive(Debug)]
pub struct Request {
    pub repo: PathBuf,
    pub setup: Option<Vec<String>>,
    pub root: Option<PathBuf>,
    /// A digest of origin's URL, so that another project cloned to the same folder inherits nothing.
    origin: Option<String>,
}

impl Request {
    /// `None` if the project asks for nothing.
    pub fn read(repository: &Repository) -> Result<Option<Self>> {
        let file = File::read(&repository.work_tree()?.join(PROJECT_FILE))?;
        Ok(Self::of(repository, &file))
    }

    pub(super) fn of(repository: &Repository, file: &File) -> Option<Self> {
        let (setup, root) = (file.worktree.setup.clone(), file.worktree.root.clone());
        (setup.is_some() || root.is_some()).then(|| Self {
            repo: repository.path().to_owned(),
            setup,
            root,
            origin: repository.origin_url().map(files::digest),
        })
    }

    pub fn is_granted(&self, home: &Home) -> bool {
        std::fs::read(grant_file(home, &self.repo)).is_ok_and(|granted| granted == self.wording())
    }

    pub fn grant(&self, home: &Home) -> Result<()> {
        files::replace(&grant_file(home, &self.repo), &self.wording())
    }

    fn wording(&self) -> Vec<u8> {
        let repo = self.repo.to_string_lossy();
        serde_json::json!({"repo": repo, "origin": self.origin, "setup": self.setup, "root": self.root})
            .to_string()
            .into_bytes()
    }
}

/// Takes back whatever `repository` was trusted with.
pub fn revoke(home: &Home, repository: &Repository) -> Result<()> {
    let path = grant_file(home, repository.path());
    if path.exists() { std::fs::remove_file(&path).cannot("delete", &path) } else { Ok(()) }
}

fn grant_file(home: &Home, repo: &Path) -> PathBuf {
    home.join("trust").join(format!("{}.json", files::path_digest(repo)))
}
