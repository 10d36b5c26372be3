//! Objects and refs.
