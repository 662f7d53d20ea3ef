//! The beam search.
