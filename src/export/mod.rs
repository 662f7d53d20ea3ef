//! Ways out: other formats for a model, and views of a file.
