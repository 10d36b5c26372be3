//! `worktally worktrees`, `prs`, `refresh` and `sessions`.

use serde_json::json;

use super::{Coverage, table};
use crate::cli::output;
use crate::error::Result;
use crate::ledger::Scope;
use crate::ops::ledger::{Snapshot, snapshot};
use crate::ops::overview::Overview;
use crate::present::{self, Sheet};

#[derive(clap::Args)]
pub struct Args {
    /// Print the snapshot as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    coverage: Coverage,
}

/// List sessions, those that need attention first
#[derive(clap::Args)]
#[command(after_help = "Examples:
  worktally sessions
  worktally sessions --pr 482
  worktally sessions --pr https://github.com/acme/api/pull/482")]
pub struct Sessions {
    /// Only those that touched this PR: a URL, owner/repo#n, a number or a branch
    #[arg(long)]
    pr: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    coverage: Coverage,
}

impl Args {
    pub fn worktrees(self) -> Result<()> {
        self.list("worktrees", false, present::worktrees::sheet)
    }

    pub fn prs(self, refresh: bool) -> Result<()> {
        self.list("pull requests", refresh, |snapshot| present::prs::sheet(&snapshot.prs))
    }

    fn list(self, noun: &str, refresh: bool, sheet: fn(&Snapshot) -> Sheet) -> Result<()> {
        let (call, scope) = self.coverage.resolve()?;
        let doing = if refresh { "Asking GitHub" } else { "Reading the ledgers" };
        let snapshot = output::working(doing, &call, |call| snapshot(call, &scope, None, refresh))?;
        if self.json {
            return output::json(&snapshot);
        }
        show(sheet(&snapshot), noun, &scope, &snapshot.warnings)
    }
}

impl Sessions {
    pub fn run(self) -> Result<()> {
        let (call, scope) = self.coverage.resolve()?;
        let overview = output::working("Reading the ledgers", &call, |call| match &self.pr {
            Some(pr) => Overview::touching(call, &scope, pr),
            None => Overview::read(call, &scope),
        })?;
        let Overview { sessions, snapshot: Snapshot { warnings, .. }, .. } = overview;
        if self.json {
            return output::json(&json!({"sessions": sessions, "warnings": warnings}));
        }
        show(present::sessions::sheet(&sessions), "sessions", &scope, &warnings)
    }
}

fn show(sheet: Sheet, noun: &str, scope: &Scope, warnings: &[String]) -> Result<()> {
    if !sheet.groups.is_empty() {
        table::print(sheet)?;
    } else if *scope == Scope::All {
        output::note(format!(
            "No {noun} are recorded yet. `worktally install --help` shows how to connect an agent."
        ));
    } else {
        output::note(format!("No {noun} in {}. Add --all to cover every session.", present::scope(scope)));
    }
    output::warn(warnings);
    Ok(())
}
