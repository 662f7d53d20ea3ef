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

// Batches and tiles of the engine.
//
// `benches/race/race.py` shows the time and the peak memory that those for the CPU lead to, and
// `benches/race/threads.py` the gain from threads. Those for a GPU have not been timed.

/// A CPU batch gets one output row for this many of the model's weights. Every batch reads all the
/// weights, and a large model must read them from main memory, so it needs more rows to pay for it.
pub const WEIGHTS_PER_BATCH_ROW: usize = 1 << 15;
/// The most floats in the output of a CPU batch, 6 MiB. A model with very wide output gets fewer
/// rows, since they wait in memory for the end of their utterance.
pub const BATCH_OUTPUT_FLOATS: usize = 3 << 19;
/// The fewest rows that a CPU batch aims for, so that planning it stays a small part of its cost.
pub const MIN_BATCH_ROWS: usize = 96;
/// The most rows that a CPU batch aims for. Each thread holds the working memory of one batch.
pub const MAX_BATCH_ROWS: usize = 384;
/// The most floats that a CPU batch of several tiles may need, 20 MiB. This alone ends a batch of a
/// recurrent model, such as the workload `tdnn-lstm`.
pub const CPU_BATCH_FLOATS: usize = 5 << 20;
/// The output rows of a batch, and of a tile, on a GPU, which needs many to occupy its cores.
pub const GPU_BATCH_ROWS: usize = 1 << 13;
/// The most floats that a GPU batch of several tiles may need, 1 GiB.
pub const GPU_BATCH_FLOATS: usize = 1 << 28;
/// A tile is at least this many times as long as the model reaches. Each tile computes its context
/// anew, so this bounds the share of the work that is done twice.
pub const TILE_FRAMES_PER_CONTEXT_FRAME: usize = 10;
/// The batches under way for each thread: one that runs, and one that it can start at once.
pub const BATCHES_PER_THREAD: usize = 2;
/// The utterances that may be read before a batch asks for them. Each is held whole in memory.
pub const READ_AHEAD_UTTERANCES: usize = 4;
/// How long a batch that is not full waits for more input. It is short because the program at the
/// other end of a pipe may be waiting for our answer before it sends more.
pub const BATCH_FILL_WAIT: std::time::Duration = std::time::Duration::from_millis(2);
/// The most outputs in one turn of a live run. A turn reuses no working memory, so a large push is
/// cut into several. `examples/stream_latency.rs` times a live run.
pub const LIVE_TURN_OUTPUTS: usize = 128;
/// The table entries, of 4 bytes each, beyond which the cache of schedules is emptied. Most
/// utterances have a length of their own, so it would otherwise grow throughout a long job.
pub const SCHEDULE_CACHE_ENTRIES: usize = 1 << 18;
/// Rows in working memory start at multiples of this many floats, which is one cache line.
pub const ROW_ALIGNMENT_FLOATS: usize = 16;
/// Rows that are a multiple of this many floats apart fall into few cache sets and evict each
/// other, so such a stride gets one more cache line. The workload `dnn` has layers of that width.
pub const CROWDED_STRIDE_FLOATS: usize = 128;

// Dense layers that are block-diagonal. `cargo bench --bench pruned` shows the gain.

/// A dense layer runs as its diagonal blocks if they leave at most this share of the work.
pub const MAX_DIAGONAL_WORK: f64 = 0.7;
/// A block's rows are rounded up to a multiple of this when its work is estimated. The kernels make
/// this many outputs at once, so fewer cost as much.
pub const DIAGONAL_BLOCK_ROWS: usize = 16;
