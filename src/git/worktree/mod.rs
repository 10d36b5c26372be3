//! Linked worktrees, as git registers them.

mod registration;
