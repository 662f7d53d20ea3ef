//! From audio to the features and i-vectors that a model takes.
