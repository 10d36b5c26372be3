//! What the views show.
