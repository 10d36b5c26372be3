//! The checkpoint toolset.

use super::AnyTool;

pub const TOOLS: &[&dyn AnyTool] = &[];
