//! Features, GMMs and `jebena score`.
