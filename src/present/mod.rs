//! What the views share.
