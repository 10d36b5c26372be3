//! Removes a worktree: inspect, refuse or save, then move the folder away in one step.
//!
//! That move is the point of no return. The branch always stays, and git deletes nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::inspect::{Contents, inspect};
use super::pending::{self, Declared, Intent, Work};
use super::{Actor, attic, place, repository_at, setup, take, trash};
use crate::checkpoint::WorkTree;
use crate::error::{Code, Error, IoContext, Result};
use crate::git::Repository;
use crate::ledger::worktree::{Event, Removal, Saved, State, WorktreeRecord};
use crate::ledger::{self, Index, SessionRecord};
use crate::session;
use crate::settings::{Home, Settings};
use crate::system::Lock;
use crate::text;

/// The clock of file times lags ours by up to a tick.
const TICK: SignedDuration = SignedDuration::from_millis(10);

/// How a removed worktree's folder and git directory are taken apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Clearing {
    pub id: String,
    pub attic: PathBuf,
    /// When the inspection began.
    pub since: Timestamp,
    pub disposable: Vec<OsString>,
    keep: Vec<OsString>,
    keep_git_dir: bool,
    /// Whether the folder around it is one of ours.
    tidy: bool,
}

/// Returns what was set aside. Removing a removed worktree changes nothing.
pub fn remove(actor: Actor, root: &Path, force: bool) -> Result<Vec<PathBuf>> {
    remove_locked(actor, root, force, &pending::lock(actor.home, root)?)
}

/// Who keeps a worktree from being removed.
pub(super) fn users(actor: Actor, root: &Path) -> Vec<String> {
    let mut users = session::users(actor.home, root, actor.session);
    let is_setting_up =
        setup::read(actor.home, root).is_some_and(|setup| setup.state == setup::State::Running);
    users.extend(is_setting_up.then(|| "its setup command".to_owned()));
    users
}

/// The settings of the repository that the ledger calls `repo`, which must be allowed.
pub(super) fn settings_of(home: &Home, repo: &Path) -> Result<Settings> {
    match repository_at(repo)? {
        Some(repository) => Settings::of_repository(home, &repository),
        None => Settings::user(home),
    }
}

pub(super) fn remove_locked(actor: Actor, root: &Path, force: bool, lock: &Lock) -> Result<Vec<PathBuf>> {
    let Actor { home, session, .. } = actor;
    let Some(Subject { mut record, worktree, settings }) = Subject::find(actor, root)? else {
        return Ok(Vec::new());
    };
    (record.state, record.event) = (State::Removed, Event::Removed);
    let Some(worktree) = worktree else {
        record.removal = Some(Removal::default());
        return session.record(home, vec![record.entry()]).map(|()| Vec::new());
    };
    refuse_always(&worktree, root)?;
    let since = Timestamp::now() - TICK;
    let mut contents = inspect(&worktree, &settings.worktree.disposable)?;
    if !force {
        refuse_losses(&worktree, root, &contents, &users(actor, root))?;
    }
    // A file can be clean to git and still hold what a filter strips, such as a notebook's outputs.
    let is_lossy = || {
        worktree
            .filter_names()
            .map(|names| names.iter().any(|name| !settings.checkpoint.filters.contains(name)))
    };
    let saved = match worktree.root.is_some() && (force || is_lossy()?) {
        true => Some(save(actor, root, &mut contents, lock)?),
        false => None,
    };
    worktree.hold(&contents.holds)?;
    actor.cancel.check()?;
    let has_own = |name: &str| worktree.git_dir.join(name).exists();
    let clearing = Clearing {
        id: uuid::Uuid::new_v4().simple().to_string(),
        attic: attic::new_box(home, root),
        since,
        disposable: contents.disposable.into_iter().map(PathBuf::into_os_string).collect(),
        keep: outermost(&contents.keep).map(|path| path.as_os_str().to_owned()).collect(),
        keep_git_dir: !(contents.changed.is_empty() && contents.stranded.is_empty())
            || worktree.root.is_none()
            || worktree.operation().is_some()
            || ["modules", "config.worktree", "info"].into_iter().any(has_own),
        tidy: root.ancestors().nth(2) == Some(&settings.worktree.root),
    };
    let set_aside = clearing.keep.iter().map(PathBuf::from).collect();
    record.branch = contents.head.branch;
    record.removal = Some(Removal {
        head: contents.head.commit,
        saved,
        attic: (clearing.keep_git_dir || !clearing.keep.is_empty()).then(|| clearing.attic.clone()),
        submodules: contents.submodules,
    });
    let (common_dir, work) = (worktree.common_dir.clone(), Work::Remove(clearing.clone()));
    let intent = Intent { record, common_dir, session: session.id.clone(), at: since, work };
    let declared = intent.declare(home, lock)?;
    if worktree.root.is_some()
        && let Err(error) = trash::throw(home, root, &clearing)
    {
        return declared.close().and(Err(error));
    }
    clearing.finish(home, &intent, declared, || session.record(home, vec![intent.record.entry()]))?;
    Ok(set_aside)
}

/// A worktree that may be removed.
struct Subject {
    record: WorktreeRecord,
    /// With no root if its folder is gone; `None` if git has forgotten it too.
    worktree: Option<Repository>,
    settings: Settings,
}

impl Subject {
    fn find(actor: Actor, root: &Path) -> Result<Option<Self>> {
        let index = Index::load(actor.home);
        let unmanaged = |problem: &str| {
            let message = format!("{} {problem}; nothing was changed", root.display());
            Error::new(Code::NotManaged, message, "git_worktree_list names the worktrees that can be removed")
        };
        if let Some(worktree) = Repository::linked_at(root) {
            let settings = settings_of(actor.home, worktree.path())?;
            let (record, known) = take::record_of(&index, &worktree)?;
            if !known && !root.starts_with(&settings.worktree.root) {
                return Err(unmanaged("is neither under the worktrees' root nor in a ledger"));
            }
            return Ok(Some(Self { record, worktree: Some(worktree), settings }));
        }
        if root.symlink_metadata().is_ok() {
            return Err(unmanaged("is not the top of a linked worktree"));
        }
        let record = index.worktree(root).ok_or_else(|| unmanaged("does not exist"))?.record.clone();
        if record.state == State::Removed {
            return Ok(None);
        }
        let worktree = repository_at(&record.repo)?.and_then(|repository| {
            let (git_dir, _) = repository.registrations().find(|(_, folder)| folder == root)?;
            Some(Repository { git_dir, ..repository.shared() })
        });
        Ok(Some(Self { settings: settings_of(actor.home, &record.repo)?, record, worktree }))
    }
}

fn refuse_always(worktree: &Repository, root: &Path) -> Result<()> {
    if let Some(reason) = worktree.lock_reason() {
        let reason = if reason.is_empty() { reason } else { format!(" ({})", text::one_line(&reason, 200)) };
        let message = format!("{} is locked{reason}", root.display());
        return Err(Error::new(
            Code::Locked,
            message,
            "run `git worktree unlock` on it first; `force` does not unlock",
        ));
    }
    let mut folders = worktree.registrations().map(|(_, folder)| folder);
    if let Some(inner) = folders.find(|folder| folder != root && folder.starts_with(root) && folder.exists())
    {
        let message = format!("{} holds another worktree, {}", root.display(), inner.display());
        return Err(Error::new(Code::InUse, message, "remove or move that one first"));
    }
    Ok(())
}

fn refuse_losses(worktree: &Repository, root: &Path, contents: &Contents, users: &[String]) -> Result<()> {
    let names = |paths: &mut dyn Iterator<Item = &PathBuf>| {
        text::list(paths.map(|path| text::one_line(&path.to_string_lossy(), 200)), 20)
    };
    let operation = worktree.operation().filter(|&name| name != "bisect");
    let (code, problem, remedy) = if !users.is_empty() {
        (Code::InUse, format!("is in use by {}", text::list(users, 5)), "wait for that to finish")
    } else if !contents.changed.is_empty() {
        (
            Code::UncommittedChanges,
            format!("has uncommitted changes: {}", names(&mut contents.changed.iter())),
            "commit them",
        )
    } else if let Some(operation) = operation {
        (Code::UncommittedChanges, format!("is in the middle of a {operation}"), "finish or abort it")
    } else if !contents.stranded.is_empty() {
        let commits = text::list(contents.stranded.iter().map(|commit| format!("{commit:.8}")), 10);
        (
            Code::UnreachableCommits,
            format!("has commits that are on no branch: {commits}"),
            "run `git branch NAME` there",
        )
    } else if !contents.unpushed_submodules.is_empty() {
        let submodules = names(&mut contents.unpushed_submodules.iter());
        (
            Code::UnreachableCommits,
            format!("has submodules with commits that no remote has: {submodules}"),
            "push them",
        )
    } else {
        return Ok(());
    };
    let hint = format!("{remedy}, or pass `force`, which saves everything for git_worktree_revive");
    Err(Error::new(code, format!("{} {problem}; nothing was changed", root.display()), hint))
}

/// Takes the checkpoint, and adds what that cannot hold to what goes to the attic.
fn save(actor: Actor, root: &Path, contents: &mut Contents, lock: &Lock) -> Result<Saved> {
    let rescue = WorkTree::open(actor.home, root)?.rescue(lock, actor.session, actor.cancel)?;
    let is_disposable = |path: &PathBuf| path.ancestors().any(|folder| contents.disposable.contains(folder));
    let left_out: Vec<PathBuf> = rescue.left_out.into_iter().filter(|path| !is_disposable(path)).collect();
    contents.keep.extend(left_out);
    Ok(Saved { checkpoint: rescue.id.to_string(), commit: rescue.commit, staged: rescue.staged })
}

fn outermost(paths: &BTreeSet<PathBuf>) -> impl Iterator<Item = &PathBuf> {
    paths.iter().filter(|path| !path.ancestors().skip(1).any(|folder| paths.contains(folder)))
}

pub(super) fn resume(
    home: &Home,
    intent: &Intent,
    clearing: &Clearing,
    declared: Declared,
) -> Result<Option<String>> {
    let root = &intent.record.path;
    if trash::find(home, root, clearing).is_none() && root.exists() {
        return declared.close().map(|()| None);
    }
    clearing.finish(home, intent, declared, || {
        let index = Index::load(home);
        if index
            .worktree(root)
            .is_some_and(|tracked| tracked.record.state == State::Removed && tracked.at >= intent.at)
        {
            return Ok(());
        }
        ledger::append(home, &SessionRecord::bare(intent.session.clone()), vec![intent.record.entry()])
    })?;
    Ok(Some(format!("the removal of {} was cut off, and has been finished", root.display())))
}

impl Clearing {
    /// Every step can be repeated.
    fn finish(
        &self,
        home: &Home,
        intent: &Intent,
        declared: Declared,
        record: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let (root, repository) = (&intent.record.path, intent.repository());
        if let Some(folder) = trash::find(home, root, self) {
            let is_behind_link =
                |path: &Path| path.ancestors().skip(1).any(|part| folder.join(part).is_symlink());
            for path in self.keep.iter().map(Path::new).filter(|path| !is_behind_link(path)) {
                attic::transfer(&folder.join(path), &self.attic.join(attic::FILES).join(path))?;
            }
        }
        {
            let _lock = home.lock_repository(&repository.common_dir)?;
            // A worktree that somebody has added at this path since is not ours to unregister.
            let ours =
                |(_, folder): &(PathBuf, PathBuf)| folder == root && Repository::linked_at(root).is_none();
            for (git_dir, _) in repository.registrations().filter(ours) {
                unregister(&git_dir, self.keep_git_dir.then(|| self.attic.join(attic::GIT)).as_deref())?;
            }
        }
        record()?;
        setup::forget(home, root);
        if self.tidy {
            place::tidy(home, root);
        }
        declared.move_to(&trash::note(home, self))?;
        trash::sweep_later(home);
        Ok(())
    }
}

/// Drops one worktree's git directory, or moves it to `attic`. Hold the repository's lock.
pub(super) fn unregister(git_dir: &Path, attic: Option<&Path>) -> Result<()> {
    // Git passes over a folder without this file, however little is left of the rest.
    let link = git_dir.join("gitdir");
    match attic {
        Some(attic) => drop(attic::transfer(git_dir, attic)?),
        None => std::fs::remove_file(&link).cannot("delete", &link)?,
    }
    trash::delete(git_dir)
}
