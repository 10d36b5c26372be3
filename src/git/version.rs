//! The installed git.
