//! `jebena convert` and `jebena inspect`.
