//! Sets clients up to use worktally, takes that out again, and checks it.
//!
//! Only our own entries change; every other setting and comment stays. Nothing is written unless
//! every file of the client could be read.

mod app;
pub mod doctor;
mod document;
mod entry;
mod hooks;
mod json;
mod needs;
mod toml;

use std::path::{Path, PathBuf};

pub use self::app::App;
use self::document::SettingsFile;
pub use self::entry::Change;
use crate::error::{Error, IoContext, Result};
use crate::git::Repository;
use crate::settings::{Home, Settings};
use crate::system::files;

/// Where an installation goes, and what it points at.
pub struct Site {
    user_home: PathBuf,
    /// None for the user's own settings.
    project: Option<PathBuf>,
    program: PathBuf,
    /// `worktally` on PATH is this program.
    is_on_path: bool,
    worktree_root: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Install,
    Uninstall,
}

pub struct Plan {
    /// The files that would change, already edited in memory.
    edited: Vec<(SettingsFile, Vec<Change>)>,
    /// What keeps the client from reading its own files.
    pub flaws: Vec<String>,
}

impl Site {
    pub fn of_user(home: &Home) -> Result<Self> {
        Self::new(None, Settings::user(home)?)
    }

    /// The project is the work tree around `folder`, or that folder outside git.
    pub fn of_project(home: &Home, folder: &Path) -> Result<Self> {
        match Repository::find(folder)? {
            Some(repository) => Self::new(
                Some(repository.work_tree()?.to_owned()),
                Settings::of_repository(home, &repository)?,
            ),
            None => Self::new(Some(folder.to_owned()), Settings::of_folder(home, folder)?),
        }
    }

    fn new(project: Option<PathBuf>, settings: Settings) -> Result<Self> {
        let user_home =
            std::env::home_dir().ok_or_else(|| Error::invalid("there is no home folder", "set HOME"))?;
        let running = std::env::current_exe().and_then(|path| path.canonicalize());
        let running = running.cannot("find", "worktally".as_ref())?;
        // A package manager's link stays put when an upgrade moves the program.
        let linked =
            which::which("worktally").ok().filter(|link| link.canonicalize().is_ok_and(|to| to == running));
        Ok(Self {
            user_home: files::resolve(Path::new("/"), user_home),
            project,
            is_on_path: linked.is_some(),
            program: linked.filter(|link| link.is_absolute()).unwrap_or(running),
            worktree_root: settings.worktree.root,
        })
    }

    /// Clients drop a folder that does not exist yet from those that an agent may use.
    pub fn create_worktree_root(&self) -> Result<()> {
        files::create_private_dir(&self.worktree_root)
    }
}

impl Plan {
    pub fn new(app: App, site: &Site, direction: Direction) -> Result<Self> {
        // The name is how a later install or uninstall knows our hooks from the user's.
        if direction == Direction::Install && !site.program.to_str().is_some_and(entry::is_our_program) {
            let message = format!("this program is {}; nothing was changed", site.program.display());
            return Err(Error::invalid(message, "rename it to `worktally`, in a folder with a UTF-8 name"));
        }
        let (mut edited, mut flaws) = (Vec::new(), Vec::new());
        for (path, entries) in app.entries(site)? {
            let mut file = SettingsFile::open(&path, site.project.as_deref())?;
            flaws.extend(file.flaw(app));
            let mut changes = Vec::new();
            for entry in entries {
                changes.extend(match direction {
                    Direction::Install => entry.install(&mut file)?,
                    Direction::Uninstall => entry.uninstall(&mut file)?,
                });
            }
            edited.extend((!changes.is_empty()).then_some((file, changes)));
        }
        Ok(Self { edited, flaws })
    }

    pub fn changes(&self) -> impl Iterator<Item = (&Path, &[Change])> {
        self.edited.iter().map(|(file, changes)| (file.path.as_path(), changes.as_slice()))
    }

    pub fn is_empty(&self) -> bool {
        self.edited.is_empty()
    }

    pub fn apply(&self) -> Result<()> {
        self.edited.iter().try_for_each(|(file, _)| file.save())
    }
}
