//! A fake GitHub on loopback.
