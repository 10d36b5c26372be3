//! Comments on issues and closes them. Writes go by node id, which a rename does not change.

use serde::Deserialize;
use serde_json::json;

use super::graphql::Page;
use super::{Access, GitHub, Written};
use crate::error::{Code, Error, Result};
use crate::pr_key::RepoKey;

#[derive(Deserialize)]
pub struct Issue {
    pub url: String,
    id: String,
    number: u32,
    closed: bool,
    comments: Page<Comment>,
}

#[derive(Deserialize)]
struct Comment {
    body: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Repository {
    issue_or_pull_request: Option<Numbered>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename")]
enum Numbered {
    Issue(Issue),
    PullRequest {},
}

impl Issue {
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Whether one of its newest comments says `body`.
    pub fn has_comment(&self, body: &str) -> bool {
        self.comments
            .nodes
            .iter()
            .flatten()
            .any(|comment| comment.body.trim().lines().eq(body.trim().lines()))
    }
}

impl GitHub {
    pub fn issue(&self, repo: &RepoKey, number: u32) -> Result<Issue> {
        let found: Repository =
            self.query(include_str!("queries/issue.graphql"), (repo, json!({"number": number})))?;
        match found.issue_or_pull_request {
            Some(Numbered::Issue(issue)) => Ok(issue),
            Some(Numbered::PullRequest {}) => Err(Error::invalid(
                format!("{repo}#{number} is a pull request, not an issue; nothing was changed"),
                "give an issue's number; `gh pr close` closes a pull request",
            )),
            None => Err(Error::new(
                Code::NotFound,
                format!("there is no issue {repo}#{number}"),
                "check the number",
            )),
        }
    }

    pub fn comment(&self, repo: &RepoKey, issue: &Issue, body: &str) -> Result<Written<()>> {
        let send = |access: &Access| {
            let mutation =
                (include_str!("queries/add_comment.graphql"), json!({"id": issue.id, "body": body}));
            self.operation::<String>(access, mutation, "/addComment/subject/id").map(drop)
        };
        let look = || Ok(self.issue(repo, issue.number)?.has_comment(body).then_some(()));
        self.write_once(repo, "the comment", send, look)
    }

    /// `reason` is one of GitHub's `IssueClosedStateReason`.
    pub fn close(&self, repo: &RepoKey, issue: &Issue, reason: &str) -> Result<Written<()>> {
        let send = |access: &Access| {
            let mutation =
                (include_str!("queries/close_issue.graphql"), json!({"id": issue.id, "reason": reason}));
            self.operation::<String>(access, mutation, "/closeIssue/issue/id").map(drop)
        };
        let look = || Ok(self.issue(repo, issue.number)?.closed.then_some(()));
        self.write_once(repo, "closing the issue", send, look)
    }
}
