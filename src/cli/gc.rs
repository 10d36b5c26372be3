//! `worktally gc`: what checkpoints and the attic hold, and dropping what is old.

use bytesize::ByteSize;
use serde::Serialize;

use super::output;
use crate::checkpoint::gc::{self, Holdings};
use crate::error::{Code, Error, Result};
use crate::settings::Home;
use crate::text;
use crate::worktree::attic;

/// Report what checkpoints hold, drop idle threads and clear broken checkpoint refs
#[derive(clap::Args)]
#[command(after_help = "Examples:
  worktally gc --dry-run
  worktally gc --attic")]
pub struct Args {
    /// Report only; change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete, for good, the files set aside from removed worktrees
    #[arg(long)]
    attic: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    repositories: Vec<Holdings>,
    attic_bytes: u64,
    attic_emptied: bool,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let home = Home::locate()?;
        let report = Report {
            dry_run: self.dry_run,
            repositories: gc::collect(&home, &std::env::current_dir().unwrap_or_default(), self.dry_run)?,
            attic_bytes: attic::size(&home)?,
            attic_emptied: self.attic && !self.dry_run,
        };
        if report.attic_emptied {
            attic::empty(&home)?;
        }
        if self.json { output::json(&report) } else { output::say(self.describe(&report).join("\n")) }?;
        match report.repositories.iter().find(|holdings| holdings.error.is_some()) {
            None => Ok(()),
            Some(Holdings { repo, .. }) => {
                let message = format!("gc could not finish in {}", repo.display());
                Err(Error::new(
                    Code::GitFailed,
                    message,
                    "mend what the report says of it, then run gc again",
                ))
            }
        }
    }

    fn describe(&self, report: &Report) -> Vec<String> {
        let verb = |done, planned| if self.dry_run { planned } else { done };
        let mut lines = Vec::new();
        for holdings in &report.repositories {
            let Holdings { repo, threads, checkpoints, bytes, removed_worktrees, .. } = holdings;
            let (checkpoints, threads) =
                (text::count(*checkpoints, "checkpoint"), text::count(*threads, "thread"));
            let kind = if holdings.outside_git { " (outside git)" } else { "" };
            lines.push(format!("{}{kind}: {checkpoints} in {threads}, {}", repo.display(), ByteSize(*bytes)));
            if *removed_worktrees > 0 {
                lines.push(format!(
                    "  holds the files of {}",
                    text::count(*removed_worktrees, "removed worktree")
                ));
            }
            let dropped = holdings.dropped_threads.iter();
            lines.extend(
                dropped.map(|thread| format!("  {} the idle thread {thread}", verb("dropped", "would drop"))),
            );
            let broken = holdings.broken_refs.iter().map(|file| file.display());
            lines.extend(
                broken.map(|file| format!("  {} the broken ref {file}", verb("cleared", "would clear"))),
            );
            lines.extend(holdings.error.iter().map(|error| format!("  failed: {error}")));
        }
        if report.repositories.is_empty() {
            lines.push("No checkpoints.".to_owned());
        }
        let fate = match (self.attic, report.attic_bytes) {
            (true, _) => verb("; emptied", "; would be emptied"),
            (false, 0) => "",
            (false, _) => "; `worktally gc --attic` empties it",
        };
        lines.push(format!("Attic: {}{fate}", ByteSize(report.attic_bytes)));
        if !self.dry_run && report.repositories.iter().any(|holdings| !holdings.dropped_threads.is_empty()) {
            lines.push("The space of dropped threads comes back when `git gc` next prunes.".to_owned());
        }
        lines
    }
}
