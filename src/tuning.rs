//! The numbers that trade one cost against another, each with its reason and the benchmark that shows its effect.
//!
//! They decide how work is cut up, and so its speed and memory. Limits on input are in `limits.rs`.
