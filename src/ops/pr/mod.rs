//! The pull-request toolset, and what the other tools that talk to GitHub share with it.

pub(super) mod feedback;
pub(super) mod place;
pub mod pushes;
pub(super) mod reader;
mod refresh;
pub mod selector;
mod status;
mod upstream;
mod wait;
mod watch;

pub use self::refresh::refresh;
use super::AnyTool;

pub const TOOLS: &[&dyn AnyTool] = &[&status::TOOL, &feedback::TOOL];
