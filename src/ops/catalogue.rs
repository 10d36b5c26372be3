//! Every tool, by toolset.

use super::{AnyTool, Effect, checkpoint, ci, ledger, pr, release, repo, worktree};
use crate::error::{Code, Error, Result};
use crate::text;

type Tools = &'static [&'static dyn AnyTool];

const TOOLSETS: &[(&str, Tools)] = &[
    ("ledger", ledger::TOOLS),
    ("worktree", worktree::TOOLS),
    ("pr", pr::TOOLS),
    ("checkpoint", checkpoint::TOOLS),
    ("repo", repo::TOOLS),
    ("ci", ci::TOOLS),
    ("release", release::TOOLS),
];

/// The tools that one server offers.
#[derive(Clone)]
pub struct Catalogue(Vec<&'static dyn AnyTool>);

impl Catalogue {
    pub fn all() -> Self {
        Self(TOOLSETS.iter().flat_map(|(_, tools)| tools.iter().copied()).collect())
    }

    /// From a comma-separated list of toolsets, `all` or `none`.
    pub fn of_toolsets(list: &str) -> Result<Self> {
        let list = list.to_lowercase();
        let wanted: Vec<&str> = list.split([',', ' ']).filter(|name| !name.is_empty()).collect();
        let valid = || TOOLSETS.iter().map(|&(name, _)| name).chain(["all", "none"]);
        if let Some(unknown) = wanted.iter().find(|&&name| valid().all(|valid| valid != name)) {
            let hint = format!("choose from {}", text::list(valid(), usize::MAX));
            return Err(Error::invalid(format!("there is no toolset {unknown:?}"), hint));
        }
        let chosen = TOOLSETS.iter().filter(|(name, _)| wanted.contains(name) || wanted.contains(&"all"));
        Ok(Self(chosen.flat_map(|(_, tools)| tools.iter().copied()).collect()))
    }

    pub fn read_only(mut self) -> Self {
        self.0.retain(|tool| tool.effect() == Effect::Reads);
        self
    }

    pub fn tools(&self) -> impl Iterator<Item = &'static dyn AnyTool> {
        self.0.iter().copied()
    }

    pub fn has(&self, name: &str) -> bool {
        self.tools().any(|tool| tool.name() == name)
    }

    pub fn find(&self, name: &str) -> Result<&'static dyn AnyTool> {
        self.tools().find(|tool| tool.name() == name).ok_or_else(|| {
            if Self::all().has(name) {
                let hint = "the user can start the server with its toolset, and without --read-only";
                return Error::new(Code::NotAllowed, format!("{name} is turned off in this server"), hint);
            }
            let nearest = text::nearest(name, self.tools().map(AnyTool::name));
            let hint = nearest
                .map_or("list the tools first".to_owned(), |nearest| format!("did you mean {nearest}?"));
            Error::new(Code::NotFound, format!("there is no tool {:?}", text::shorten(name, 64)), hint)
        })
    }
}
