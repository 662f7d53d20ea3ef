//! Scores audio as it arrives.

use std::fmt;

use super::ModelFolder;
use crate::error::Result;
use crate::features::{Columns, IvectorStream, OnlineCmvnStream, PitchedStream, Schedule};
use crate::matrix::Matrix;
use crate::pipeline::FrameStream;
use crate::pipeline::feeder::Feeder;
use crate::pipeline::frames::ensure_unbroken;
use crate::tuning;

/// One utterance on its way through a [`ModelFolder`], made by [`ModelFolder::stream`].
///
/// Its output does not depend on how the audio is cut, and its memory does not grow. Each i-vector takes effect with
/// the frame that completes it, for all that is computed from then on. For a feed-forward nnet3 model,
/// [`ModelFolder::score`] takes one i-vector for each chunk instead, so with i-vectors the two differ somewhat.
///
/// ```no_run
/// use jebena::io::{Context, Wave};
/// use jebena::{Device, FolderOptions, ModelFolder};
///
/// let folder = ModelFolder::open("vosk-model-small-en-us", &Device::cpu()?, &FolderOptions::default())?;
/// let wave: Wave = Context::new().read("speech.wav")?;
/// let mut stream = folder.stream(wave.sample_rate())?;
/// for samples in wave.channel(0).chunks(800) {
///     println!("{} more frames", stream.push(samples)?.rows());
/// }
/// println!("{} last frames", stream.finish()?.rows());
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct AudioStream {
    features: PitchedStream,
    columns: Columns,
    ivectors: Option<IvectorStream>,
    /// Online CMVN of the network's input. The i-vectors are made from the frames before it.
    cmvn: Option<OnlineCmvnStream>,
    feeder: Feeder,
    /// Whether a push failed after it had taken some of its samples.
    is_broken: bool,
}

impl AudioStream {
    /// `key` seeds the dither.
    pub(crate) fn new(folder: &ModelFolder, sample_rate: u32, key: &[u8]) -> Result<Self> {
        super::check_streamable(folder.features.options())?;
        let start_ivectors =
            |extractor| IvectorStream::new(extractor, Schedule::EveryPeriod, None, None);
        Ok(Self {
            features: folder
                .pitch
                .live_stream(&folder.features, sample_rate, key)?,
            columns: folder.columns(),
            ivectors: folder.ivectors.as_ref().map(start_ivectors),
            cmvn: folder.cmvn.as_ref().map(|cmvn| cmvn.stream(None)),
            feeder: Feeder::new(&folder.model, folder.ivector_timing())?,
            is_broken: false,
        })
    }

    /// Takes any number of samples, and returns the output frames whose right context has now
    /// arrived.
    ///
    /// If a sample is not finite it fails, and takes none. If the folder's [`Interrupt`](crate::Interrupt) ends a
    /// push, its output is lost and every later call fails.
    pub fn push(&mut self, samples: &[f32]) -> Result<Matrix> {
        self.accept(samples)?;
        self.take_outputs()
    }

    /// Pushes samples to each of many streams, and returns what [`push`](Self::push) would for each, bit for bit.
    ///
    /// Streams of one folder share their multiplies, as in [`FrameStream::push_all`]. A stream that fails does not
    /// disturb the others.
    pub fn push_all<'a>(
        pushes: impl IntoIterator<Item = (&'a mut Self, &'a [f32])>,
    ) -> Vec<Result<Matrix>> {
        let accept = |(stream, samples): (&'a mut Self, _)| stream.accept(samples).map(|()| stream);
        let mut streams: Vec<_> = pushes.into_iter().map(accept).collect();
        let networks = streams
            .iter_mut()
            .flatten()
            .map(|stream| stream.feeder.network());
        FrameStream::compute_together(networks);
        streams
            .into_iter()
            .map(|stream| stream?.take_outputs())
            .collect()
    }

    /// Takes the samples up to the network, one piece at a time. Only the last step, the feeder,
    /// checks for an interrupt, so small pieces let it check often.
    fn accept(&mut self, samples: &[f32]) -> Result<()> {
        ensure_unbroken(self.is_broken)?;
        self.features.check(samples)?;
        let mut pieces = samples.chunks(tuning::SAMPLES_BETWEEN_INTERRUPTS);
        let accepted = pieces.try_for_each(|piece| self.accept_piece(piece));
        self.is_broken = accepted.is_err();
        accepted
    }

    fn take_outputs(&mut self) -> Result<Matrix> {
        let scores = self.feeder.network().take_outputs();
        self.is_broken = scores.is_err();
        scores
    }

    fn accept_piece(&mut self, samples: &[f32]) -> Result<()> {
        let mut frames = Vec::new();
        self.features.push(samples, &mut frames)?;
        let mut ivectors = Vec::new();
        if let Some(stream) = &mut self.ivectors {
            stream.push(&self.columns.without_pitch(&frames), &mut ivectors);
        }
        if let Some(cmvn) = &mut self.cmvn {
            cmvn.normalize(&mut frames);
        }
        self.feeder.accept(&frames, &ivectors)
    }

    /// Ends the utterance, and returns the rest of its output.
    pub fn finish(mut self) -> Result<Matrix> {
        ensure_unbroken(self.is_broken)?;
        let mut frames = Vec::new();
        self.features.finish(&mut frames);
        let mut ivectors = Vec::new();
        if let Some(mut stream) = self.ivectors {
            stream.push(&self.columns.without_pitch(&frames), &mut ivectors);
            stream.finish(&mut ivectors);
        }
        if let Some(cmvn) = &mut self.cmvn {
            cmvn.normalize(&mut frames);
        }
        self.feeder.finish(&frames, &ivectors)
    }
}

impl fmt::Debug for AudioStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioStream")
            .field("frames_given", &self.feeder.frames_given())
            .finish_non_exhaustive()
    }
}
