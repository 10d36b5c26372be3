//! Records the pull requests that a finished tool call touched.
