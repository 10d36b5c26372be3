//! What was pushed from here. GitHub takes a moment to notice, and shows the old head till then.

use std::collections::{BTreeSet, HashMap};

use super::place::Place;
use crate::git::Repository;
use crate::git::remote::{self, Push, Remote};
use crate::github::reading::Reading;
use crate::ledger::pr::PrState;
use crate::ledger::{Index, Scope};
use crate::ops::Call;
use crate::pr_key::RepoKey;

/// The remotes of the caller's repository, and of those in which the session has worktrees.
pub struct Pushes(Vec<Outlet>);

struct Outlet {
    repository: Repository,
    remote: Remote,
    target: RepoKey,
    tips: HashMap<String, String>,
}

impl Pushes {
    pub fn gather(call: &Call, place: &Place) -> Self {
        let own = place.checkout.as_ref().ok();
        let worktrees = Index::load(&call.home).worktrees(&Scope::Session(call.session.id.clone()));
        let mut paths: BTreeSet<_> = worktrees.iter().map(|tracked| tracked.record.repo.as_path()).collect();
        paths.retain(|&path| own.is_none_or(|own| own.path() != path));
        let others = paths.into_iter().filter_map(|path| Repository::open(path).ok());
        let mut outlets = Vec::new();
        for repository in own.cloned().into_iter().chain(others) {
            outlets.extend(repository.remotes().unwrap_or_default().into_iter().filter_map(|remote| {
                let (target, tips) = (remote.push_repo()?, remote::tips(&repository, &remote).ok()?);
                Some(Outlet { repository: repository.clone(), remote, target, tips })
            }));
        }
        Self(outlets)
    }

    /// A commit that was pushed to the PR's branch, and that `reading` has not caught up with.
    pub fn unseen(&self, reading: &Reading) -> Option<String> {
        let head = reading.status.head_sha.as_ref().filter(|_| reading.status.state == PrState::Open)?;
        let holder = reading.key.repo().sibling(reading.head_repo.as_deref()?)?;
        // After a rename no remote has the holder's name; then only the history of a push tells.
        let named = self.0.iter().any(|outlet| outlet.target == holder);
        self.0.iter().filter(|outlet| !named || outlet.target == holder).find_map(|outlet| {
            outlet.tips.get(&reading.branch).filter(|&tip| tip != head)?;
            let Push { commit, replaced } =
                remote::last_push(&outlet.repository, &outlet.remote, &reading.branch)?;
            // If the PR has that commit below a head that is new to us, someone pushed on top.
            let behind = replaced.contains(head) || (named && !reading.commits.contains(&commit));
            (behind && commit != *head).then_some(commit)
        })
    }
}
