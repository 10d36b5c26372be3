//! Client hooks.
