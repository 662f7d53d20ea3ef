//! Forced alignment: finds when each word and phone of a known text was said.
//!
//! ```text
//! samples ─> features ─────────────> the speaker's mean ─> first pass ─> fMLLR ─> second pass
//!                                                             ^                     ^    │
//! text ─> words ─> phone graph ─> graph of transition-ids ────┴─────────────────────┘    v
//!                                                                          timed words and phones
//! ```
//!
//! `open` reads a model of any layout, `graphs` makes a transcript's graph, `speaker` runs the
//! passes, and `timing` turns the best path into words. Only a GMM that was trained with speaker
//! adaptation has a first pass.

mod acoustics;
mod graphs;
mod mfa;
mod open;
mod phones;
mod quality;
mod sound;
mod speaker;
mod timing;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};

use rayon::prelude::*;

pub(crate) use self::sound::{Listener, Sound};
pub(crate) use self::speaker::Prepared;

use self::acoustics::Acoustics;
use self::graphs::Graphs;
use self::quality::PhoneScorer;
use crate::cpu::Cpu;
use crate::error::{Result, error};
use crate::features::{AddedPitch, FeatureExtractor};
use crate::interrupt::{Interrupt, POLLING};
use crate::io::Context;
use crate::io::options::options;
use crate::lexicon::{Dictionary, PhoneSet};
use crate::matrix::Device;
use crate::ops::Precision;
use crate::search::ForcedAligner;
use crate::transcript::Word;

options! {
    /// How an [`Aligner`] works. Start from the default, since more options may come.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct AlignerOptions {
        /// Drop paths that cost this much more than a frame's best.
        pub beam: f32 = 10.0 => "COST",
        /// The beam of a second try, if the first does not reach the transcript's end. There is
        /// none unless it is the wider.
        pub retry_beam: f32 = 40.0 => "COST",
        /// Align twice, and adapt to the speaker in between, if the model was trained for that.
        pub adapt: bool = true,
        /// Give each phone its goodness of pronunciation.
        pub gop: bool = false,
        /// The numbers that a network multiplies with. A GMM always uses f32.
        pub precision: Precision = Precision::F32 => "TYPE",
    }
}

/// Finds when each word and phone of a known text was said. Threads may share it, and clones share
/// its model.
///
/// Samples are on the scale of 16-bit integers, unless [`with_full_scale`](Self::with_full_scale)
/// states another. They may have any rate. `docs/align.md` describes the models and the rules for
/// text.
///
/// ```no_run
/// use jebena::io::{Context, Wave};
/// use jebena::{Aligner, AlignerOptions, Device, Dictionary};
///
/// let context = Context::new();
/// let dictionary = Dictionary::read("english_us_arpa.dict", &context)?;
/// let options = AlignerOptions::default();
/// let aligner = Aligner::open("english_us_arpa.zip", Some(dictionary), &Device::cpu()?, &options)?;
///
/// let wave: Wave = context.read("speech.wav")?;
/// let alignment = aligner.align(wave.channel(0), wave.sample_rate(), "Hello, world!")?;
/// for word in &alignment.words {
///     println!("{:.2} {:.2} {}", word.start, word.end, word.text);
/// }
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct Aligner {
    shared: Arc<Shared>,
    features: FeatureExtractor,
    interrupt: Interrupt,
}

/// All that does not change once a model is open.
struct Shared {
    name: String,
    pitch: AddedPitch,
    acoustics: Acoustics,
    graphs: Graphs,
    search: ForcedAligner,
    /// `None` if the folder does not name its phones.
    phones: Option<PhoneSet>,
    /// `None` unless the options ask for it.
    gop: Option<PhoneScorer>,
    /// The threads among which utterances are shared.
    workers: Cpu,
}

/// One utterance, and its text.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Speech<'a> {
    /// One channel.
    pub samples: &'a [f32],
    /// Samples per second.
    pub sample_rate: u32,
    /// What was said, with any capitals and punctuation.
    pub text: &'a str,
}

impl<'a> Speech<'a> {
    /// An utterance with these samples and this text.
    pub fn new(samples: &'a [f32], sample_rate: u32, text: &'a str) -> Self {
        Self {
            samples,
            sample_rate,
            text,
        }
    }
}

/// When the words of one utterance were said.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Alignment {
    /// In lower case, and with their phones if the model names them. Times count from the start of
    /// the samples. What lies between two words is silence.
    pub words: Vec<Word>,
    /// The length of the samples in seconds.
    pub duration: f64,
    /// How well the text fits: the mean log-likelihood of a frame, less that of the sound which
    /// suits the frame best. A wrong text gets a lower value than the same model's right ones.
    pub fit: f32,
    /// The mean log-likelihood of a frame.
    pub log_likelihood: f32,
    /// Each word of the text that has no pronunciation, as often as it occurs.
    pub unknown_words: Vec<String>,
    /// The transition-id of each frame of the model's output, as in Kaldi's alignments. Empty if
    /// the text has no words.
    pub transition_ids: Vec<u32>,
}

impl Aligner {
    /// Opens a model of the Montreal Forced Aligner, a Kaldi folder or a Vosk folder, or the zip
    /// file of any of them. Nothing in it is run as a command.
    ///
    /// Without a dictionary the folder's own decoding graph gives the pronunciations. Fails if a
    /// file is missing or damaged, or if the dictionary has another model's phones.
    pub fn open(
        model: impl AsRef<Path>,
        dictionary: Option<Dictionary>,
        device: &Device,
        options: &AlignerOptions,
    ) -> Result<Self> {
        Self::read(model, dictionary, device, options, &Context::new())
    }

    /// As [`open`](Self::open), with the files of a context.
    pub fn read(
        model: impl AsRef<Path>,
        dictionary: Option<Dictionary>,
        device: &Device,
        options: &AlignerOptions,
        context: &Context,
    ) -> Result<Self> {
        open::aligner(model.as_ref(), dictionary, device, options, context)
    }

    /// The same aligner, whose work `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            interrupt,
            ..self.clone()
        }
    }

    /// The same aligner, for samples that lie between `-full_scale` and `full_scale`: 1 for the
    /// floats of most audio libraries.
    pub fn with_full_scale(&self, full_scale: f32) -> Result<Self> {
        Ok(Self {
            features: self.features.with_full_scale(full_scale)?,
            ..self.clone()
        })
    }

    /// The sample rate that the model was trained on. Audio of any other rate is resampled.
    pub fn sample_rate(&self) -> u32 {
        self.features.sample_rate()
    }

    /// Aligns one utterance of any length. Time and memory grow in proportion to it.
    ///
    /// Fails if a sample is not finite, or if no path within the beams reaches the end of the text.
    pub fn align(&self, samples: &[f32], sample_rate: u32, text: &str) -> Result<Alignment> {
        self.align_speaker(&[Speech::new(samples, sample_rate, text)])?
            .remove(0)
    }

    /// Aligns the utterances of one speaker, on all the device's threads.
    ///
    /// That is more exact than one by one, since the model adapts to all of them together. Each
    /// has its own result, and the call itself fails only if it is interrupted.
    pub fn align_speaker(&self, utterances: &[Speech]) -> Result<Vec<Result<Alignment>>> {
        self.on_workers(|aligner| {
            let prepare = |speech: &Speech| {
                let mut listener = aligner.listen(speech.sample_rate, "")?;
                listener.push(speech.samples)?;
                aligner.prepare(listener.finish()?, speech.text)
            };
            let prepared = utterances.par_iter().map(prepare).collect();
            aligner.align_prepared(prepared, |_, outcome| outcome)
        })
    }

    /// Runs `work` in the pool of threads, where rayon's parallel iterators use that pool.
    ///
    /// An interrupt may be asked only on the caller's thread. So that thread asks it while it
    /// waits, and `work` gets an aligner whose interrupt repeats the answer.
    pub(crate) fn on_workers<T: Send>(&self, work: impl FnOnce(&Self) -> T + Send) -> Result<T> {
        self.interrupt.check_now()?;
        let must_stop = Arc::new(AtomicBool::new(false));
        let seen_by_workers = must_stop.clone();
        let aligner = self.with_interrupt(Interrupt::when(move || {
            seen_by_workers.load(Ordering::Relaxed)
        }));
        let (sender, receiver) = mpsc::channel();
        self.shared.workers.pool()?.in_place_scope(|scope| {
            scope.spawn(move |_| {
                // Nobody listens after an interrupt.
                let _ = sender.send(work(&aligner));
            });
            loop {
                match receiver.recv_timeout(POLLING) {
                    Ok(result) => return Ok(result),
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(error!("a thread ended without a result"));
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                }
                if let Err(error) = self.interrupt.check_now() {
                    must_stop.store(true, Ordering::Relaxed);
                    return Err(error);
                }
            }
        })
    }
}

impl fmt::Debug for Aligner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Aligner")
            .field("model", &self.shared.name)
            .field("sample_rate", &self.sample_rate())
            .finish_non_exhaustive()
    }
}

/// Shows how many samples there are, and not each.
impl fmt::Debug for Speech<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Speech")
            .field("samples", &self.samples.len())
            .field("sample_rate", &self.sample_rate)
            .field("text", &self.text)
            .finish()
    }
}
