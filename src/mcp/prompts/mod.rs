//! Prompts that a person picks in the client. The plugin offers two of them as skills, from the
//! same files.

use crate::ops::catalogue::Catalogue;

pub struct Prompt {
    pub name: &'static str,
    pub description: &'static str,
    /// Its one optional argument: name and description.
    pub argument: Option<(&'static str, &'static str)>,
    /// Without this tool the prompt is not offered.
    needs: &'static str,
    body: &'static str,
}

const PROMPTS: &[Prompt] = &[
    Prompt {
        name: "worktrees",
        description: "Show this session's worktrees",
        argument: None,
        needs: "git_worktree_list",
        body: "Call git_worktree_list. Show the worktrees as a table, grouped by workspace: repository, branch, \
               agents, linked PR and state. Point out any with uncommitted or unpushed work.",
    },
    Prompt {
        name: "prs",
        description: "Show this session's pull requests",
        argument: None,
        needs: "git_ledger",
        body: "Call git_ledger. Show its pull requests in two tables, \"Opened here\" and \"Referenced\": number, \
               title, state, review, checks and how long ago they were read.",
    },
    Prompt {
        name: "refresh",
        description: "Read this session's open pull requests from GitHub again",
        argument: None,
        needs: "git_ledger",
        body: "Call git_ledger with `refresh: true`. Say which pull requests need attention and why, then which \
               are ready to merge. Pass on any warnings.",
    },
    Prompt {
        name: "orchestrate",
        description: "Split work over parallel agents, each in its own git worktree",
        argument: Some(("task", "The work to split")),
        needs: "git_worktree_create",
        body: include_str!("orchestrate.md"),
    },
    Prompt {
        name: "babysit_pr",
        description: "Watch a pull request and fix what blocks it until it is ready to merge",
        argument: Some(("pr", "A URL, a number or a branch; by default the current branch")),
        needs: "git_ship",
        body: include_str!("babysit_pr.md"),
    },
];

pub fn offered(catalogue: &Catalogue) -> impl Iterator<Item = &'static Prompt> {
    PROMPTS.iter().filter(|prompt| catalogue.has(prompt.needs))
}

impl Prompt {
    pub fn text(&self, value: Option<&str>) -> String {
        match self.argument.zip(value.filter(|value| !value.trim().is_empty())) {
            Some(((name, _), value)) => format!("{}\nThe {name}: {value}\n", self.body),
            None => self.body.to_owned(),
        }
    }
}
