//! What a file may ask for without supplying the bytes. Each is far above any real model; see `docs/limits.md`.

/// Bytes in a token, a key or a number.
pub const TOKEN: usize = 1 << 16;
/// Bytes in a line of a script file, a config or a network's graph.
pub const LINE: usize = 1 << 24;
/// Columns of a layer.
pub const DIM: usize = 1 << 20;
/// Networks inside components, and components inside components.
pub const COMPONENT_NESTING: usize = 32;
/// Parentheses of a descriptor.
pub const DESCRIPTOR_NESTING: usize = 200;
/// Nodes and functions in a descriptor, once it is in normal form.
pub const DESCRIPTOR_TERMS: usize = 1 << 16;
/// Frames in a time offset, a period, or a model's whole context.
pub const CONTEXT: usize = 1 << 16;
/// Nodes of a lowered graph.
pub const NODES: usize = 1 << 17;
/// Entries in the column maps, taps and other tables that lowering derives from sizes alone.
pub const DERIVED_ENTRIES: usize = 1 << 24;
/// Pairs of a node and a frame in the plan for one chunk.
pub const PLAN_ENTRIES: usize = 1 << 27;
/// Looks at a tap, to find the frames of one chunk that can be computed, or a model's context.
pub const PLAN_STEPS: usize = 1 << 29;
/// Frames of one utterance, so that times fit 32 bits with their context.
pub const FRAMES: usize = 1 << 30;
/// Floats of working memory for one batch, whose rows are addressed with 32 bits.
pub const WORKSPACE: usize = u32::MAX as usize;
/// Values in a dense matrix that an upgrade, an edit or an i-vector extractor derives, or that a sparse one is read as.
pub const EXPANDED_WEIGHTS: usize = 1 << 27;
/// Dense values for each row or element that a sparse matrix stores. That admits posteriors of any
/// length with one element a frame, over 16,384 pdfs.
pub const SPARSE_EXPANSION: usize = 1 << 13;
/// A sparse matrix of up to this many values, 64 MiB of f32, is cheap enough to be allowed more.
pub const SMALL_SPARSE_VALUES: usize = 1 << 24;
/// [`SPARSE_EXPANSION`] for such a matrix.
pub const SMALL_SPARSE_EXPANSION: usize = 1 << 16;
/// Dimensions of a PCA, whose covariance has the square of that many values.
#[cfg(feature = "search")]
pub const PCA_DIM: usize = 1 << 12;
/// Levels of a decision tree.
pub const TREE_DEPTH: usize = 1000;
/// Nodes of a decision tree visited while listing its transitions.
pub const TREE_STEPS: usize = 1 << 30;
/// States and arcs made or followed to compile the graph of a transcript, however short.
#[cfg(feature = "search")]
pub const GRAPH_STEPS: usize = 1 << 21;
/// Further ones for each arc of its graph of phones.
#[cfg(feature = "search")]
pub const GRAPH_STEPS_PER_ARC: usize = 1 << 10;
/// Samples in a frame of audio, and from one frame to the next.
pub const FRAME_SAMPLES: usize = 1 << 16;
/// Values in features that are pasted, repeated or selected from others.
pub const REARRANGED_VALUES: usize = 1 << 30;
/// Samples of silence that are added to a channel.
pub const ADDED_SAMPLES: usize = 1 << 26;
/// The factor between two sample rates.
pub const RESAMPLING: usize = 64;
/// The pitches that a tracker tries, and the samples in its frames and periods. A `u16` numbers them.
pub const PITCH_LAGS: usize = 1 << 13;
/// Samples that compressed audio may decode to, however small the file.
#[cfg(feature = "audio-formats")]
pub const AUDIO_SAMPLES: u64 = 1 << 26;
/// Further samples for each of its bytes. Silence in FLAC has up to about 1,000.
#[cfg(feature = "audio-formats")]
pub const AUDIO_SAMPLES_PER_BYTE: u64 = 1 << 11;
/// Bytes that a member of a zip file may unpack to, however small the zip file.
pub const SMALL_ZIP_MEMBER: u64 = 1 << 26;
/// How many times the size of the whole zip file a larger member may be.
pub const ZIP_EXPANSION: u64 = 32;
/// States of an FST or a lattice in text, beyond one for each state number in its lines.
#[cfg(feature = "search")]
pub const UNNAMED_STATES: usize = 1 << 20;
/// Words in a history of an `ngram` grammar.
#[cfg(feature = "search")]
pub const NGRAM_HISTORY: usize = 32;
/// Bytes that aligning or rescoring a lattice may write, however small the lattice.
#[cfg(feature = "search")]
pub const LATTICE_WORK: usize = 1 << 29;
/// Further bytes for each of its arcs and transition-ids.
#[cfg(feature = "search")]
pub const LATTICE_WORK_PER_ELEMENT: usize = 1 << 12;
/// Epsilon arcs of a language model that are followed after one word. An n-gram model has a few.
#[cfg(feature = "search")]
pub const LANGUAGE_MODEL_EPSILONS: usize = 1 << 20;
/// Words in an n-gram.
#[cfg(feature = "search")]
pub const NGRAM_ORDER: usize = 64;
/// Words of a reference times words of its hypothesis, when errors are only counted.
#[cfg(feature = "search")]
pub const COMPARED_WORD_PAIRS: u64 = 1 << 34;
/// Bytes of the table that aligns a reference with a hypothesis, or with a lattice.
#[cfg(feature = "search")]
pub const EDIT_TABLE_BYTES: usize = 1 << 31;
/// Alternatives in a recogniser's result. A lattice may have more paths than memory could hold.
#[cfg(feature = "search")]
pub const ALTERNATIVES: usize = 10_000;
/// Arcs that are taken to rewrite one text with an FST.
#[cfg(feature = "search")]
pub const REWRITE_STEPS: usize = 1 << 24;
/// Bytes in a word of a transcript that is searched for clitics, or looked for in text without spaces.
#[cfg(feature = "search")]
pub const WORD: usize = 128;
