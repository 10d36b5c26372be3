//! The ways to name a pull request: a URL, a key, `owner/repo#n`, `#n`, a number or a branch.

use url::Url;

use super::place::Place;
use super::reader;
use crate::error::{Code, Error, Result};
use crate::github::pulls::Branch;
use crate::ops::Call;
use crate::pr_key::{PrKey, RepoKey};
use crate::text;

pub fn resolve(call: &Call, place: &Place, typed: &str) -> Result<PrKey> {
    let wrong = || {
        Error::invalid(
            format!("{:?} does not name a pull request", text::shorten(typed, 120)),
            "give its URL, owner/repo#123, its number or its branch",
        )
    };
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit());
    let numbered = |repo: RepoKey, number: &str| number.parse().ok().and_then(|number| repo.pr(number));
    if let Some(key) = from_url(typed) {
        return Ok(key);
    }
    if typed.contains("://") || typed.starts_with('-') || typed.contains(char::is_whitespace) {
        return Err(wrong());
    }
    let (repo, number) = typed.rsplit_once('#').unwrap_or(("", typed));
    if repo.is_empty() && is_number(number) {
        return numbered(place.repo()?, number).ok_or_else(wrong);
    }
    match place.parse_repo(repo).filter(|_| is_number(number)) {
        Some(repo) => numbered(repo, number).ok_or_else(wrong),
        None => of_branch(call, place, typed),
    }
}

/// A page's or the API's URL. What follows the number, such as `/files`, does not matter.
pub fn from_url(typed: &str) -> Option<PrKey> {
    let has_host = typed.split('/').next().is_some_and(|first| first.contains('.'));
    let url = Url::parse(&if has_host { format!("https://{typed}") } else { typed.to_owned() }).ok()?;
    let host =
        format!("{}{}", url.host_str()?, url.port().map(|port| format!(":{port}")).unwrap_or_default());
    let path = url.path().to_lowercase();
    match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        [owner, name, "pull", number, ..]
        | ["repos", owner, name, "pulls", number, ..]
        | ["api", "v3", "repos", owner, name, "pulls", number, ..] => {
            RepoKey::new(&host, owner, name)?.pr(number.split('.').next()?.parse().ok()?)
        }
        _ => None,
    }
}

/// Its open PR, else its newest. `owner:branch` is a branch in that owner's fork.
fn of_branch(call: &Call, place: &Place, typed: &str) -> Result<PrKey> {
    let branch = match typed.split_once(':') {
        Some((owner, name)) => {
            let base = place.repo()?;
            Branch { fork: RepoKey::new(base.host(), owner, base.name()), base, name: name.to_owned() }
        }
        None => place.branch(typed)?,
    };
    let in_base = branch.fork.as_ref().map(|_| Branch { fork: None, ..branch.clone() });
    let places: Vec<Branch> = [branch].into_iter().chain(in_base.filter(|_| !typed.contains(':'))).collect();
    let found = reader::branch_prs(call, &place.github, &places).into_iter().collect::<Result<Vec<_>>>()?;
    found.into_iter().flatten().min_by_key(|pr| !pr.is_open).map(|pr| pr.key).ok_or_else(|| {
        Error::new(
            Code::NotFound,
            format!("{} has no pull request for the branch {typed:?}", places[0].base),
            "give the PR's number or URL, or open one with git_ship",
        )
    })
}
