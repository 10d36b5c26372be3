//! Credentials for GitHub hosts.
