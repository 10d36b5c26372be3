//! Commit, push and pull.
