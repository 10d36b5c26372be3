//! The files of a work tree.
