//! The two ends of a release: release-please's pull request, and the tag that follows its merge.

use serde::Deserialize;
use serde_json::json;

use super::GitHub;
use super::graphql::{Commit, Page};
use crate::error::Result;
use crate::pr_key::{PrKey, RepoKey};

pub struct Tag {
    pub name: String,
    pub commit: String,
}

#[derive(Deserialize)]
struct OpenPrs {
    labelled: Page<Candidate>,
    recent: Page<Candidate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    number: u64,
    title: String,
    head_ref_name: String,
    is_cross_repository: bool,
}

#[derive(Deserialize)]
struct Tags {
    refs: Page<Ref>,
}

#[derive(Deserialize)]
struct Ref {
    name: String,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    oid: String,
    /// Set for an annotated tag.
    target: Option<Commit>,
}

impl GitHub {
    pub fn release_pr(&self, repo: &RepoKey) -> Result<Option<PrKey>> {
        let open: OpenPrs = self.query(include_str!("queries/release_prs.graphql"), (repo, json!({})))?;
        // Anyone can give a fork's PR that title and branch; a label needs access.
        let by_name = open.recent.items().filter(|pr| {
            let titled = pr.title.to_lowercase().contains("release");
            titled && pr.head_ref_name.starts_with("release-please--") && !pr.is_cross_repository
        });
        Ok(open.labelled.items().chain(by_name).find_map(|pr| repo.pr(pr.number)))
    }

    /// The hundred tags on the newest commits.
    pub fn tags(&self, repo: &RepoKey) -> Result<Vec<Tag>> {
        let tags: Tags = self.query(include_str!("queries/tags.graphql"), (repo, json!({})))?;
        let peeled = |Ref { name, target }| Tag {
            name,
            commit: target.target.map_or(target.oid, |tagged| tagged.oid),
        };
        Ok(tags.refs.items().map(peeled).collect())
    }
}
