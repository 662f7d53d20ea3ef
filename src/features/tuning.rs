//! The numbers of the front end that trade one cost against another.

// Features and i-vectors. `benches/audio/front_end.py` times them. None of these changes a result.

/// The samples that are resampled and cut into frames at a time. They stay in the caches.
pub const FEATURE_PIECE_SAMPLES: usize = 1 << 13;

/// The frames whose spectra go through the mel filters together. More would fill the multiply's
/// tiles no better, and would push the spectra out of the first-level cache.
pub const FEATURE_BATCH_FRAMES: usize = 24;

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
