//! The numbers that trade one cost against another, each with its reason and the benchmark that shows its effect.
//!
//! They decide how work is cut up, and so its speed and memory. Limits on input are in `limits.rs`.

// Reading compressed matrices. `benches/python/package.py` reads ones of 800 x 80 and of 50 x 13.

/// From this many rows on, a `CM` matrix is decoded through a table of each column's 256 values.
/// A shorter column has too few values to pay for making the table.
pub const MIN_ROWS_FOR_DECODING_TABLES: usize = 64;

/// The columns of a `CM` matrix that are decoded side by side. More give longer writes to each
/// row, but each needs a table of 1 KiB in the first-level cache.
pub const DECODED_COLUMNS_AT_ONCE: usize = 8;
