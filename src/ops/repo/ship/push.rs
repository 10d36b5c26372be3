//! The push step. Only an https push that was refused is tried again, with each account.

use url::Url;

use super::Shipment;
use crate::accounts::is_loopback;
use crate::error::{Code, Error, Result};
use crate::git::remote::{self, Remote};
use crate::git::ship::{self, Pushed};
use crate::text;

impl Shipment<'_> {
    pub(super) fn push(&mut self) -> Result<String> {
        let branch = self.branch()?;
        if self.repository.find_commit("HEAD")?.is_none() {
            return Err(Error::new(Code::NoCommits, format!("{branch} has no commit"), "commit first"));
        }
        let remote = self.push_target(&branch)?;
        let tracked = remote::tracked(&self.repository, &branch)?;
        let (target, set_upstream) = ((&remote, branch.as_str()), tracked.is_none());
        let pushed = match ship::push(&self.repository, target, set_upstream, None, &self.call.cancel)? {
            Pushed::Refused(refusal) => self.push_with_accounts(target, set_upstream, refusal)?,
            pushed => pushed,
        };
        let mut detail = match pushed {
            Pushed::UpToDate => format!("{}/{branch} was up to date", remote.name),
            _ => format!("pushed to {}/{branch}", remote.name),
        };
        detail.extend(self.output.account.iter().map(|account| format!(" as {account}")));
        let elsewhere = tracked.filter(|(_, name)| *name != branch);
        detail.extend(elsewhere.map(|(remote, name)| format!(" (its upstream stays {remote}/{name})")));
        Ok(detail)
    }

    fn push_target(&self, branch: &str) -> Result<Remote> {
        let remotes = self.repository.remotes()?;
        remote::push_target(&self.repository, &remotes, branch)?.ok_or_else(|| {
            let names = text::list(remotes.iter().map(|remote| &remote.name), 10);
            let hint = match remotes.is_empty() {
                true => "add one with `git remote add origin URL`".to_owned(),
                false => format!("choose one of {names} with `git config branch.{branch}.pushRemote NAME`"),
            };
            Error::new(Code::NotFound, format!("there is no remote to push {branch} to"), hint)
        })
    }

    fn push_with_accounts(
        &mut self,
        target: (&Remote, &str),
        set_upstream: bool,
        first: Error,
    ) -> Result<Pushed> {
        let accounts = &self.place.github.accounts;
        // Judged by where git really connects, not by the name that `insteadOf` rewrote.
        let private = |url: &Url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url));
        let server = Url::parse(&target.0.push_url).ok().filter(private);
        let repo = remote::repo_of_url(&target.0.push_url).filter(|repo| accounts.is_known(repo.host()));
        let (Some(server), Some(repo)) = (server, repo) else { return Err(first) };
        let (mut tried, mut refusal) = (Vec::new(), first);
        for account in accounts.candidates(&repo)? {
            let Some(token) = accounts.token(repo.host(), &account) else { continue };
            match ship::push(
                &self.repository,
                target,
                set_upstream,
                Some((&server, &token)),
                &self.call.cancel,
            )? {
                Pushed::Refused(error) => refusal = error,
                pushed => {
                    accounts.remember(&repo, &account);
                    self.output.account = Some(account.to_string());
                    return Ok(pushed);
                }
            }
            tried.push(account);
        }
        if tried.is_empty() {
            let missing = accounts.missing(&repo);
            return Err(Error { message: format!("{}; {}", refusal.message, missing.message), ..missing });
        }
        let message = format!("{} (also tried {})", refusal.message, text::list(tried, 10));
        Err(Error::new(
            Code::NotAllowed,
            message,
            "log in with an account that may push there, or push to a fork",
        ))
    }
}
