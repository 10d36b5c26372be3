//! Whether a branch's work has arrived in another branch, and the evidence. Works offline.
//!
//! Ancestry proves a merge. A rebase or squash is proved by a commit of the target into which
//! the branch merges without changing anything, however those lines were edited afterwards.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::error::Result;
use crate::git::Repository;
use crate::git::branch::{Branches, Commit, LOCAL};
use crate::ledger::worktree::{Evidence, Merge, WorktreeRecord};

/// Each candidate costs a trial merge.
const MOST_CANDIDATES: usize = 200;
/// Seconds by which the clock of whoever merged may lag behind the author's.
const CLOCK_SKEW: i64 = 24 * 3600;

/// A branch that work is merged into.
#[derive(Debug)]
pub struct Target<'a> {
    pub name: String,
    pub tip: &'a str,
}

/// The default branch and the base branch, origin's before the local ones, each tip once.
pub fn targets<'a>(branches: &'a Branches, record: &WorktreeRecord) -> Vec<Target<'a>> {
    let base = record.base.name.strip_prefix("origin/").unwrap_or(&record.base.name);
    let names = branches.default_name().into_iter().chain([base]);
    let mut seen = BTreeSet::new();
    names
        // Being pushed is not being merged.
        .filter(|&name| record.branch.as_deref() != Some(name))
        .flat_map(|name| branches.both(name))
        .filter(|&(_, tip)| seen.insert(tip))
        .map(|(name, tip)| Target { name, tip })
        .collect()
}

pub fn find(
    repository: &Repository,
    record: &WorktreeRecord,
    tip: &str,
    targets: &[Target],
) -> Result<Option<Merge>> {
    for target in targets {
        let found = match repository.merge_base(tip, target.tip)? {
            Some(fork) if fork == tip => by_ancestry(repository, record, tip, target)?,
            Some(fork) => by_content(repository, record, tip, &fork, target)?,
            None => None,
        };
        if let Some((evidence, commit)) = found {
            return Ok(Some(Merge { evidence, into: target.name.clone(), commit, tip: tip.to_owned() }));
        }
    }
    Ok(None)
}

type Found = Option<(Evidence, Option<String>)>;

fn by_ancestry(
    repository: &Repository,
    record: &WorktreeRecord,
    tip: &str,
    target: &Target,
) -> Result<Found> {
    let mainline = repository.mainline(target.tip, tip, &[])?;
    let on_mainline =
        mainline.last().is_none_or(|next| next.parents.first().is_some_and(|first| first == tip));
    // The graph cannot tell a branch that was fast-forwarded from one that only pulled; the reflog can.
    let branch = record.branch.as_ref().map(|name| format!("{LOCAL}{name}"));
    let reflog = repository.reflog(&Vec::from_iter(branch.as_deref().into_iter().chain(["HEAD"])))?;
    let made_here = reflog.iter().filter(|(_, made)| *made).map(|(commit, _)| commit);
    let own: BTreeSet<&String> = made_here.chain(&record.start).collect();
    let gained = repository.commits(tip, &[&record.base.sha])?;
    let has_work = match reflog.is_empty() && own.is_empty() {
        true => !on_mainline && !gained.is_empty(),
        false => gained.iter().any(|commit| own.contains(&commit.id)),
    };
    let merge =
        mainline.into_iter().rfind(|commit| commit.parents.iter().skip(1).any(|parent| parent == tip));
    let evidence = if on_mainline && merge.is_none() { Evidence::FastForward } else { Evidence::Merge };
    Ok(has_work.then(|| (evidence, merge.map(|commit| commit.id))))
}

fn by_content(
    repository: &Repository,
    record: &WorktreeRecord,
    tip: &str,
    fork: &str,
    target: &Target,
) -> Result<Found> {
    if fork == target.tip {
        return Ok(None);
    }
    let paths: Vec<PathBuf> = repository.changed_paths(fork, tip)?.into_iter().collect();
    // With no path in common the work never arrived, or was taken back whole.
    let theirs = repository.changed_paths(fork, target.tip)?;
    if !paths.iter().any(|path| theirs.contains(path)) {
        return Ok(None);
    }
    let own = repository.commits(tip, &[target.tip, &record.base.sha])?;
    let Some((newest, older)) = own.split_first() else { return Ok(None) };
    // A commit that adds nothing leaves no trace in content, so only its time tells if it came since.
    let adds_nothing = older.iter().any(|commit| commit.tree == newest.tree);
    let earliest = if adds_nothing { newest.committed + 1 } else { newest.authored - CLOCK_SKEW };
    let mainline = repository.mainline(target.tip, fork, &paths)?;
    let late_enough = mainline.iter().rev().filter(|commit| commit.committed >= earliest);
    let mut candidates: Vec<&Commit> = late_enough.clone().take(MOST_CANDIDATES).collect();
    candidates.extend(late_enough.skip(MOST_CANDIDATES).last());
    if candidates.is_empty() {
        return Ok(None);
    }
    let absorbs = repository.absorbs(&candidates, tip)?;
    let landing = candidates.into_iter().zip(absorbs).find_map(|(commit, absorbs)| absorbs.then_some(commit));
    Ok(landing.map(|commit| {
        let replayed = commit.authored == newest.authored && commit.subject == newest.subject;
        (if replayed { Evidence::Rebase } else { Evidence::Squash }, Some(commit.id.clone()))
    }))
}
