//! Finds pull requests in tool calls.
