//! The repo toolset.

pub mod rename;
pub mod status;

use super::AnyTool;

pub const TOOLS: &[&dyn AnyTool] = &[&status::TOOL, &rename::TOOL];
