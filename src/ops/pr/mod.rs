//! The pull-request toolset.

use super::AnyTool;

pub const TOOLS: &[&dyn AnyTool] = &[];
