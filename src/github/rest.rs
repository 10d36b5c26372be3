//! REST reads below `/repos/OWNER/REPO`.

use http::Method;
use serde::de::DeserializeOwned;

use super::exchange::Failure;
use super::http::Request;
use super::{Access, GitHub};
use crate::error::Result;
use crate::pr_key::RepoKey;

const PER_PAGE: usize = 100;
const PAGES: usize = 20;

impl Access {
    /// `path` may end in a query. It holds only numbers and checked text.
    pub(super) fn rest(&self, method: Method, repo: &RepoKey, path: &str) -> Request {
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.endpoints.rest.clone();
        url.set_path(&format!("{}repos/{}/{path}", url.path(), repo.full_name()));
        url.set_query(query);
        Request { method, url, body: None }
    }
}

impl GitHub {
    pub(super) fn get<T: DeserializeOwned>(&self, repo: &RepoKey, path: &str) -> Result<T> {
        self.get_with(repo, path, |access, body| access.parse(body))
    }

    pub(super) fn get_with<T>(
        &self,
        repo: &RepoKey,
        path: &str,
        read: impl Fn(&Access, &[u8]) -> Result<T, Failure>,
    ) -> Result<T> {
        self.with_access(repo, |access| {
            let request = access.rest(Method::GET, repo, path);
            self.retrying(|| read(access, &self.exchange(access, &request, false)?.body))
        })
    }

    /// Up to `most` items of a paged list, which `items` takes out of each page.
    pub(super) fn get_pages<P: DeserializeOwned, T>(
        &self,
        repo: &RepoKey,
        path: &str,
        most: usize,
        items: impl Fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let (mut all, size) = (Vec::new(), most.min(PER_PAGE));
        let joint = if path.contains('?') { '&' } else { '?' };
        for page in 1..=PAGES {
            all.extend(items(self.get(repo, &format!("{path}{joint}per_page={size}&page={page}"))?));
            if all.len() < page * size || all.len() >= most {
                break;
            }
        }
        all.truncate(most);
        Ok(all)
    }
}
