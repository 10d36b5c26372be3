//! The rules of a worktree's life.
//!
//! A branch is never deleted, and no file is deleted that cannot be made again.

mod merged;
mod parallel;
mod progress;
pub mod setup;
mod survey;
mod view;

pub use self::survey::survey;
pub use self::view::Worktree;
