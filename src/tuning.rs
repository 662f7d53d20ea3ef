//! The numbers that trade one cost against another, each with its reason and the benchmark that shows its effect.
//!
//! They decide how work is cut up, and so its speed and memory. Limits on input are in `limits.rs`.

// Keeping outputs off inputs. No benchmark times it.

/// The most files of one script file that are looked up on the disk before an existing output is
/// written. Each costs a round trip on a network disk. Beyond this many, the output goes to a draft
/// instead, which needs room for the old file and the new one.
pub const MAX_LISTED_FILES_CHECKED: usize = 10_000;

// Reading compressed matrices. `benches/python/package.py` reads ones of 800 x 80 and of 50 x 13.

/// From this many rows on, a `CM` matrix is decoded through a table of each column's 256 values.
/// A shorter column has too few values to pay for making the table.
pub const MIN_ROWS_FOR_DECODING_TABLES: usize = 64;

/// The columns of a `CM` matrix that are decoded side by side. More give longer writes to each
/// row, but each needs a table of 1 KiB in the first-level cache.
pub const DECODED_COLUMNS_AT_ONCE: usize = 8;

// The threads of the tools, and threads under `ulimit`. No benchmark has set these.

/// How many results may wait for the writer, for each thread. With two, a thread can go on while its last result waits.
pub const PENDING_ENTRIES_PER_THREAD: usize = 2;
/// Threads may take half of the free memory. The rest is for the model, which is read later, and for the data.
pub const THREADS_SHARE_DIVISOR: usize = 2;
/// Arenas may take an eighth of the limit. That leaves one under 1 GiB, and one for each of 16 threads under 8 GiB.
pub const ARENAS_SHARE_DIVISOR: usize = 8;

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
/// In a reduced precision a recurrent batch may need this many times as much. Its rounds then have the rows to keep the
/// faster multiply busy, and the smaller weights have freed more memory than that.
pub const REDUCED_RECURRENT_BATCH_FACTOR: usize = 2;
/// The output rows of a batch, and of a tile, on a GPU, which needs many to occupy its cores.
#[cfg(feature = "cuda")]
pub const GPU_BATCH_ROWS: usize = 1 << 13;
/// The most floats that a GPU batch of several tiles may need, 1 GiB.
#[cfg(feature = "cuda")]
pub const GPU_BATCH_FLOATS: usize = 1 << 28;
/// How long a GPU's batch that is not full first waits for the next utterance. Making features takes far longer than
/// scoring them, so with [`BATCH_FILL_WAIT`] most batches would hold one utterance.
#[cfg(feature = "cuda")]
pub const GPU_BATCH_FILL_WAIT: std::time::Duration = std::time::Duration::from_millis(500);
/// Each wait in vain divides the next by this, until a batch fills. A program that waits for each answer before it sends
/// more thus loses under a second in all.
pub const FILL_WAIT_DIVISOR: u32 = 4;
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
/// The most outputs in one turn of a live run, and about the most in a CPU batch of turns. A turn reuses no working
/// memory, so a large push is cut into several. `examples/many_streams.rs` times live runs.
pub const LIVE_TURN_OUTPUTS: usize = 128;
/// A recurrent chunk of this many outputs runs live. A shorter one may still share the rounds of a batch with others.
pub const MIN_OUTPUTS_RUN_LIVE: usize = 1 << 13;
/// A live run holds this many frames, about ten seconds, before it stops waiting to share a batch with others.
pub const MAX_DUE_FRAMES: usize = 1024;
/// The table entries, of 4 bytes each, of one generation of the cache of schedules. Most
/// utterances have a length of their own, so it would otherwise grow throughout a long job.
pub const SCHEDULE_CACHE_ENTRIES: usize = 1 << 18;
/// The same on a GPU, whose tiles are so long that one schedule may have a million entries.
#[cfg(feature = "cuda")]
pub const GPU_SCHEDULE_CACHE_ENTRIES: usize = 1 << 22;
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

// The CPU's packed multiply. `cpu/pack.rs` explains tiles, panels, lines, slabs and bands.
// `benches/race/race.py` times it in networks, and `cargo bench --bench products` on plain matrices.

/// The most input columns that a tile sums before its sums return to memory. A deeper slab stores
/// and reloads them less often, but its weights need more cache. Seen in `race` and `products`.
pub const MAX_SLAB_DEPTH: usize = 640;

/// The steps along the depth in one turn of the innermost loop. They share one prefetch and one
/// branch. Seen in `race` and `products`.
pub const TILE_UNROLL: usize = 4;

/// The inputs of one band and slab, which stay in the second-level cache while every panel passes
/// over them. Seen in `race` and `products`.
pub const BAND_INPUT_FLOATS: usize = 42 << 10;

/// The same for CPUs with AVX-512, which have twice that cache.
pub const BAND_INPUT_FLOATS_AVX512: usize = 84 << 10;

/// A shallower slab counts as this deep, which caps a band's height, since its outputs need room in
/// the cache too. Seen in `race`.
pub const MIN_BAND_ROW_FLOATS: usize = 256;

/// A product of up to this many tiles of rows is one band, which spares it the divisions that find
/// a band's height. Seen in the 32 x 32 pairs of `products`.
pub const MAX_SINGLE_BAND_TILES: usize = 6;

/// The floats of a right-hand matrix up to which packing it costs more than it gains: 32 x 32 is
/// faster in place, and 64 x 64 is not. Seen in the pairs of `products`.
pub const MAX_UNPACKED_FLOATS: usize = 2 << 10;

/// The lines of a panel that are filled together when that takes a transpose, so that they stay in
/// the first-level cache until they are full. Seen in `products` and `pruned`.
pub const LINES_FILLED_TOGETHER: usize = 64;

/// The outputs that are packed side by side from transposed weights, so that each read covers
/// several cache lines. It is a multiple of every tile's width. Seen in `products`.
pub const OUTPUTS_PACKED_TOGETHER: usize = 128;

/// How many columns ahead of its reads the packing of a transposed matrix prefetches. Seen in
/// `products` and `blocks`.
pub const PACK_PREFETCH_COLUMNS: usize = 8;

// How the CPU's threads share a product of matrices. `products` times one thread and two.

/// The multiply-adds below which waking other threads costs more than it gains.
pub const MIN_SHARED_MULTIPLY_ADDS: usize = 1 << 20;

/// With fewer columns than this, each thread packs its own copy of the right-hand matrix, which is
/// quicker than to wait for the others.
pub const MIN_COLUMNS_PACKED_BY_ALL_THREADS: usize = 512;

/// A side of an output that is no longer than this is too short to cut among threads. No benchmark
/// has such a shape. Changing this, or the next two, changes the rounding of some products.
pub const MAX_SHORT_SIDE: usize = 64;

/// If both sides are short, the depth is cut into parts of at least this. Each part then has enough
/// work to pay for a buffer of its own.
pub const MIN_PART_DEPTH: usize = 2048;

/// About the most parts that a depth is cut into, which bounds the memory of those buffers.
pub const MAX_DEPTH_PARTS: usize = 64;

// Block matrices on the CPU. Seen in `cargo bench --bench blocks`, and the `block` workload of
// `race`.

/// A block of up to this many elements would leave most lanes of a vector idle, so it is computed
/// as scalar sums. Changing it changes their rounding.
pub const MAX_TINY_BLOCK_ELEMENTS: usize = 16;

/// The steps along the depth that each element of a tiny output block takes before the next does,
/// so that all find those rows of the operands cached. Changing it changes their rounding.
pub const TINY_BLOCK_SLAB_DEPTH: usize = 8;

/// The same for larger output blocks.
pub const INTO_BLOCKS_SLAB_DEPTH: usize = 128;

/// A layer whose blocks have at most this many weights each runs in low bands. Each block reads a
/// short piece of every row, and the CPU prefetches along only so many rows at once.
pub const MAX_SMALL_BLOCK_WEIGHTS: usize = 1 << 14;

/// The height of those bands, in tiles.
pub const SMALL_BLOCK_BAND_TILES: usize = 4;

// Winograd's multiply on the CPU. Seen in the times of `tdnnf`, `tdnnf-small` and `xvector` in `race`.

/// A layer with fewer outputs, or fewer columns in a tap, uses the plain multiply. Changing it
/// changes the rounding of those layers.
pub const MIN_WINOGRAD_SIDE: usize = 64;

/// The floats or words of an input row that one slab covers. Changing it changes results.
pub const WINOGRAD_SLAB_FLOATS: usize = 256;

/// A row looks this far back for another that reads the same frame. That covers taps which are up
/// to six rows apart, with room to spare.
pub const RECENT_ROWS_COMPARED: usize = 16;

// The reduced precisions on the CPU. Seen in the int16 and int8 times of `race`. All but the first
// change results.

/// The taps whose frames are encoded together. If they share none, each takes room in the cache.
pub const MAX_TAPS_ENCODED_TOGETHER: usize = 3;

/// Narrow taps are joined into one slab up to this many columns. They then share their scales, and
/// their sums are turned into floats only once.
pub const MAX_JOINED_DEPTH: usize = 512;

/// A layer that reads the features runs in int16 if it has this many outputs for each input. One
/// with fewer, such as an LDA, costs little, and its sums cancel so much that they need f32.
pub const MIN_RAW_LAYER_WIDENING: usize = 2;

/// The words of an input row that are encoded together, so that a panel of that depth stays in the
/// first-level cache.
pub const REDUCED_SLAB_WORDS: usize = 256;

/// A layer with a shallower block stays in f32, since scaling its sums would cost what it saves.
pub const MIN_REDUCED_DEPTH: usize = 32;

/// So does a layer with a block of fewer outputs, since encoding its inputs would.
pub const MIN_REDUCED_OUTPUTS: usize = 16;

/// So does a layer whose encoded weights would take more than this many times their memory in f32.
pub const MAX_REDUCED_WORDS_PER_WEIGHT: usize = 2;

// Sparse products on the CPU. `cargo bench --bench pruned` times layers, and `products` matrices.

/// What one multiply-add of a sparse product costs, in dense f32 multiply-adds. This and the next
/// three decide which layers run as sparse products, and so the rounding of those layers.
pub const SPARSE_ENTRY_COST: usize = 4;

/// What it costs, in the same unit, to transpose one input into a panel, or one output out of it.
pub const SPARSE_COLUMN_COST: usize = 60;

/// How many times as fast as in f32 the dense multiply is taken to be in int8.
pub const INT8_SPEEDUP: usize = 3;

/// The same for int16 and bf16.
pub const SIXTEEN_BIT_SPEEDUP: usize = 2;

/// The columns of the dense matrix that are taken at a time, whose sums must fit in registers.
/// Changing it changes the rounding of a product into a sparse matrix.
pub const SPARSE_PANEL_WIDTH: usize = 32;

/// The panels of frames in one band of a sparse layer, which share one allocation.
pub const SPARSE_BAND_PANELS: usize = 2;

/// The rows of a product that are stored together in a transposed output: a cache line of f32.
pub const SPARSE_ROWS_STORED_TOGETHER: usize = 16;

/// How many rows ahead of its stores a sparse product prefetches its output.
pub const SPARSE_PREFETCH_ROWS: usize = 2;

// The CPU's other kernels. Seen in `race`, above all in its `pnorm` workload.

/// The outputs in one band, so that the stages that follow a kernel find them cached.
pub const ROW_KERNEL_BAND_FLOATS: usize = 1 << 14;

/// The fewest rows in a band, however wide, so that it is worth handing to another thread.
pub const MIN_ROW_KERNEL_BAND_ROWS: usize = 16;

/// The rows that a scalar kernel takes at once. They share each index, and each mispredicted end of
/// a loop.
pub const SCALAR_KERNEL_ROWS: usize = 4;

/// A reduction runs on vectors only if its sweeps (see `cpu/reduce.rs`) average this many outputs.
/// Changing it changes the rounding of some 2-norms.
pub const MIN_MEAN_SWEEP_LENGTH: usize = 4;

/// A working buffer that grows takes one spare value for each of these, so that a somewhat larger
/// batch need not fault in all its pages again. Seen in the times and peak memory of `race`.
pub const VALUES_PER_SPARE_VALUE: usize = 8;

// Features and i-vectors. `benches/audio/front_end.py` times them. None of these changes a result.

/// The samples that are resampled and cut into frames at a time. They stay in the caches.
pub const FEATURE_PIECE_SAMPLES: usize = 1 << 13;

/// The frames whose spectra go through the mel filters together. More would fill the multiply's
/// tiles no better, and would push the spectra out of the first-level cache.
pub const FEATURE_BATCH_FRAMES: usize = 24;

/// How often the pitch tracker frees the frames whose pitch is settled. Each time it walks back over all the others.
pub const PITCH_FRAMES_BETWEEN_CLOSINGS: usize = 100;
/// Older frames count as settled, which bounds the memory. Only a minute without any voice leaves so many undecided.
pub const MAX_OPEN_PITCH_FRAMES: usize = 6000;

/// The neighbouring mel filters that share one pass over their frequencies. They fill the widest
/// vector. A wider band would multiply more zeros.
pub const MEL_FILTERS_PER_BAND: usize = 16;

/// The frames that an i-vector extractor projects and scores together. More would share each read
/// of the background model further, but each needs a likelihood for every Gaussian.
pub const IVECTOR_BATCH_FRAMES: usize = 96;

/// Long audio is taken in pieces of this many samples, a few seconds, so that an interrupt is soon
/// noticed. A piece has hundreds of frames, so the cuts leave few batches short.
pub const SAMPLES_BETWEEN_INTERRUPTS: usize = 1 << 16;

/// The same for the features that are pushed to a stream: about ten seconds of speech.
pub const FRAMES_BETWEEN_INTERRUPTS: usize = 1024;

/// The numbers of the CUDA back end. They are reasoned from how GPUs work, and none has been timed
/// on one. `benches/race/gpu.py` shows their effect, with `--blocks` for the block products.
#[cfg(feature = "cuda")]
pub mod gpu {
    /// The most thread blocks for each multiprocessor in a kernel that loops over elements. Eight
    /// blocks of 256 threads are as many as any multiprocessor holds, so more would only queue.
    pub const BLOCKS_PER_MULTIPROCESSOR: usize = 8;

    /// The thread blocks of a tiled multiply that a multiprocessor holds at once, which
    /// `TILED_ENTRY` in `kernels/common.cuh` arranges. A product with fewer splits its depth.
    pub const TILES_PER_MULTIPROCESSOR: usize = 2;

    /// The least depth of one split. A shallower one would write and add up partial sums for too
    /// few multiply-adds.
    pub const MIN_SPLIT_DEPTH: usize = 64;

    /// A matrix of up to this many elements gets a lane for each output, since it would leave nearly
    /// all of a tile idle.
    pub const MAX_LANE_JOB_ELEMENTS: usize = 128;

    /// A layer with this many outputs gets tiles of 128 columns and not 64. They read shared memory
    /// less often for each multiply-add, but with fewer outputs too few would fill an H100.
    pub const MIN_OUTPUTS_OF_WIDE_TILES: usize = 384;

    /// The most copies that one launch computes. An LSTM's cell has seven.
    pub const MAX_CHAINED_COPIES: usize = 12;

    /// The most columns of one copy that a thread of a chain takes. An LSTM's widest copy needs five.
    /// With many more, a launch of its own would finish sooner, since it has a thread for each.
    pub const MAX_CHAINED_COLUMNS_PER_THREAD: usize = 8;

    /// The launches in a CUDA graph. Rounds of 1 to 6 launches all divide this, so that each full
    /// stretch of a recurrence starts at the same point of a round.
    pub const MAX_GRAPH_CALLS: usize = 60;

    /// Fewer launches are made one by one. A graph itself takes two calls, and must first be built.
    pub const MIN_GRAPH_CALLS: usize = 6;

    /// The graphs that a stream keeps. A model needs one for each length of a last stretch, and each
    /// size of grid, which is far fewer.
    pub const MAX_GRAPHS: usize = 512;

    /// The free memory that the driver's pool keeps, 1 GiB. That holds the f16 copies of two sides of
    /// 16,384 x 16,384.
    pub const KEPT_POOL_BYTES: u64 = 1 << 30;

    /// A smaller product is never tried on cuBLAS: the trial would cost more than it could gain.
    pub const MIN_CUBLAS_MULTIPLY_ADDS: usize = 1 << 27;

    /// The batches under way at once, each with its own thread, stream and memory. With two, the
    /// copies of one overlap the kernels of the other.
    pub const BATCHES_IN_FLIGHT: usize = 2;

    /// Pinning memory is slow, so a pinned buffer gets its length divided by this as room to grow.
    pub const PINNED_HEADROOM_DIVISOR: usize = 4;
}

// Graphs and the search

/// The arcs of a stored graph that are checked before a search starts. They are 1 MiB, which is quickly read, so even
/// a short utterance can have a search of its own.
pub const ARCS_CHECKED_AT_START: usize = 1 << 16;

/// A smaller array of a graph is read and not mapped. That takes no time worth saving, and leaves its file free to change.
#[cfg(feature = "search")]
pub const MIN_MAPPED_BYTES: usize = 1 << 20;

/// The slots in a search's cache of look-ahead results, of 32 bytes each. In `benches/vosk/stream.py`, an eighth as
/// many take a fifth longer, and four times as many gain under 5%.
#[cfg(feature = "search")]
pub const MAX_QUICK_OUTLOOKS: usize = 1 << 18;

/// The same for the results that are slow to find. Without a table of their own, that benchmark takes a fifth longer.
#[cfg(feature = "search")]
pub const MAX_SLOW_OUTLOOKS: usize = 1 << 17;

/// The tables of this many searches that have ended are kept for later ones. Searches that end and begin in turn need
/// only one, so this bounds what stays in memory after a burst of them.
#[cfg(feature = "search")]
pub const MAX_SPARE_OUTLOOK_CACHES: usize = 4;

/// A result counts as slow from this many intervals of words. 8 and 64 are within 2% of each other.
#[cfg(feature = "search")]
pub const INTERVALS_OF_SLOW_OUTLOOK: u32 = 16;

/// A quick result is kept only for a state of the grammar with this many words. In a browser, keeping them all
/// takes about 8% longer, and a bound of 1024 takes 2% longer.
#[cfg(feature = "search")]
pub const MIN_WORD_ARCS_OF_KEPT_OUTLOOK: usize = 128;

/// What the grammar adds to each arc is remembered for a state with this many arcs. With fewer, finding the state
/// costs more than it saves: in a browser, 6 takes 2% longer.
#[cfg(feature = "search")]
pub const MIN_ARCS_OF_REMEMBERED_STATE: usize = 16;

/// All that is forgotten when it covers this many arcs. They take 16 MiB. In a browser, a sixteenth as many take 8%
/// longer.
#[cfg(feature = "search")]
pub const MAX_REMEMBERED_ARCS: usize = 1 << 22;

/// A small grammar gets only this many slots for each of its arcs. Each of its words is looked ahead to from a few
/// places in the lexicon graph.
#[cfg(feature = "search")]
pub const OUTLOOKS_PER_GRAMMAR_ARC: usize = 64;

/// The search asks for a token's arcs this many tokens before it reads them, so that they arrive from memory meanwhile.
pub const TOKENS_PREFETCHED: usize = 12;
/// It asks for at most this many cache lines of those arcs. A line holds four, so this covers an arc for each phone. The
/// CPU follows a longer run by itself.
pub const MAX_ARC_LINES_PREFETCHED: usize = 24;
/// The search prunes its history once it has added this many links, of 28 bytes each. Fewer would save memory, but each
/// pruning must keep the last few frames whole, and so visits them twice.
pub const LINKS_BETWEEN_PRUNINGS: usize = 1 << 19;
/// With a very wide beam, it also waits for this many frames, as Kaldi does.
pub const MIN_FRAMES_BETWEEN_PRUNINGS: usize = 25;
/// A pruning goes back over this many frames from before the last one, whose rivals had not yet died then.
pub const FRAMES_PRUNED_AGAIN: usize = 50;
/// The beginning of a long utterance is turned into words once it has this many links, which are about 4 MiB. Shorter
/// utterances are determinised only once.
pub const LINKS_SETTLED_AT_ONCE: usize = 1 << 17;

// Scores for a search

/// The frames on which a GMM scores a pdf at once. They fill the widest vector. More would score more pdfs that the
/// search has dropped by then.
pub const GMM_BLOCK_FRAMES: usize = 16;

/// The Gaussians that are scored side by side. Their sums are independent, so eight keep two multipliers busy.
pub const GAUSSIANS_AT_ONCE: usize = 8;

/// If a frame wants a larger share of a GMM's pdfs, all are scored for its block. The search then need not work out
/// which ones the block's other frames want. With `gmm-latgen-faster` on the digit model, and on 54,000 Gaussians with a
/// graph of 20,000 words, shares from 0 to a half were equally fast, and never scoring all was 1.3 to 1.7 times as slow.
pub const MAX_WANTED_PDF_SHARE: f32 = 0.5;

/// The frames that a looped network is given at a time. Its scores for them are held until they are searched.
pub const LOOPED_FRAMES_PER_PUSH: usize = 384;

// Lattices

/// The determiniser's `max_mem` is for each stretch of this many frames, which is ten seconds. Kaldi's default suits an
/// utterance of about that length, so a longer one is thinned only if it is denser.
pub const FRAMES_PER_MAX_MEM: usize = 1000;

/// A beam that does not fit the determiniser's limits is multiplied by this. A factor nearer 1 would keep more of the
/// lattice, after more tries.
pub const BEAM_NARROWING_FACTOR: f32 = 0.75;
/// After this many tries the beam is 1% of what it was, and only the best path is kept.
pub const BEAM_NARROWINGS: usize = 16;

/// A new subset is compared with at most this many that differ from it only in costs. A missed match adds a state, but
/// changes no path; to compare with all would take quadratic time on a lattice that explodes.
pub const SUBSETS_COMPARED: usize = 256;

/// Minimising moves a transition-id to an earlier arc by at most this many frames, which is longer than a word. With
/// no bound, a long stretch with one alignment would be copied once for each of its words.
pub const MAX_PUSHED_IDS: usize = 256;

/// MBR decoding keeps whole rows of its table if they have no more cells than this, which is 32 MiB. Each round visits
/// each cell a few times.
pub const MBR_TABLE_CELLS: usize = 1 << 22;
/// The fewest cells that it keeps of a row. A word takes two, so a path may be 16 words ahead of the others or behind.
pub const MIN_MBR_BAND: usize = 64;

/// A state of a language model with up to this many arcs is searched for a word arc by arc. One with more gets an index.
pub const MAX_SCANNED_WORD_ARCS: usize = 32;

// Speaker adaptation

/// The frames that fMLLR sums with one multiply. In dimension 40 their products fill 430 KiB, and so stay in the cache.
pub const FMLLR_BATCH_FRAMES: usize = 128;

// Recognisers

/// The frames of a whole recording that go through the network at once, which is 3.84 s. A chain model gets one full
/// turn of a live run from them. Longer steps would delay what the i-vector learns of silence.
pub const RECORDING_STEP_FRAMES: usize = 384;

/// A network that cannot stream sees this many frames beyond its context on each side of a window. Recipes give a
/// bidirectional LSTM's chunks about as many.
pub const WINDOW_WARM_UP_FRAMES: usize = 50;

/// An offline recipe's features are held back until this many frames give a first mean. More would give a better one,
/// and the first words later.
pub const FIRST_CMVN_FRAMES: usize = 300;
/// The frames before a step count for at most this many in its mean, so that it follows a change of speaker.
pub const REMEMBERED_CMVN_FRAMES: f64 = 3000.0;

// Speakers

/// A covariance takes this many vectors in one multiply. One at a time, each would pass over the whole matrix.
pub const SCATTER_BATCH_VECTORS: usize = 256;
/// Diarisation hands the network windows of this many frames in all. That is over 400 usual windows, enough for many
/// threads, in under 10 MiB of features.
pub const WINDOW_FRAMES_AT_ONCE: usize = 1 << 16;

// Transcribing

/// A long recording is cut into stretches of at least this many seconds, which threads take side by side. Each adapts
/// to its speaker anew, so shorter ones would cost accuracy, and longer ones would leave cores idle.
pub const SHORTEST_STRETCH_SECONDS: usize = 60;
/// The cut is at the quietest moment before this. Half a minute of speech nearly always holds a pause.
pub const LONGEST_STRETCH_SECONDS: usize = 90;

// Alignment of corpora

/// The bytes of transcript whose features and graphs are in memory together. In English that is about two hours of
/// speech. A speaker who has more is adapted to in parts.
pub const ALIGNED_TEXT_AT_ONCE: usize = 100_000;
/// An utterance counts as at least this many bytes of text, since even one word comes with a second or two of audio.
pub const LEAST_UTTERANCE_TEXT: usize = 25;

/// A speaker's first pass is cut into at most this many jobs. Each has sums of its own, of 280 KiB in dimension 40.
pub const FMLLR_GROUPS: usize = 64;

/// A GMM's fit is judged on every so many frames, against at most so many pdfs. All of a large model's scores would
/// take many times as long as the alignment, which needs few of them.
pub const FIT_FRAME_STEP: usize = 4;
/// See [`FIT_FRAME_STEP`].
pub const FIT_PDFS: usize = 256;

/// The frames that are spliced and projected at a time when a whole utterance is at hand, so that the spliced frames
/// of a long one are never all in memory.
pub const TRANSFORM_WINDOW_FRAMES: usize = 2048;
