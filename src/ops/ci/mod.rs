//! The CI toolset: runs of GitHub Actions.

mod find;
mod list;
mod watch;

use super::AnyTool;

pub const TOOLS: &[&dyn AnyTool] = &[&find::TOOL, &watch::TOOL, &list::TOOL];
