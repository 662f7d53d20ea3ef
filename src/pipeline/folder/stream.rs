//! Scores audio as it arrives.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::ModelFolder;
use crate::error::{Result, ensure_option};
use crate::features::{FeatureStream, IvectorExtractor, IvectorStream, OnlineCmvnStream, Schedule};
use crate::matrix::Matrix;
use crate::pipeline::FrameStream;

/// One utterance on its way through a [`ModelFolder`], made by [`ModelFolder::stream`].
///
/// Its output does not depend on how the audio is cut, and its memory does not grow. Each i-vector takes effect with
/// the frame that completes it, for all that is computed from then on. [`ModelFolder::score`] takes one i-vector for
/// each chunk, so with i-vectors the two differ somewhat.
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
    features: FeatureStream,
    ivectors: Option<IvectorStream>,
    feeder: Feeder,
}

/// Hands frames and i-vectors to the network, in an order that the cuts of the audio cannot change.
struct Feeder {
    network: FrameStream,
    dims: (usize, usize),
    cmvn: Option<OnlineCmvnStream>,
    extractor: Option<Arc<IvectorExtractor>>,
    /// Between calls, only the frames that wait for the first i-vector.
    held: VecDeque<f32>,
    frames_given: usize,
    ivectors_given: usize,
}

impl AudioStream {
    /// `key` seeds the dither.
    pub(crate) fn new(folder: &ModelFolder, sample_rate: u32, key: &[u8]) -> Result<Self> {
        let model = &folder.model;
        let needs_all = folder.features.options().spectrum().subtract_mean;
        ensure_option!(
            !needs_all,
            "`subtract_mean` needs the whole utterance, so these features cannot stream"
        );
        let extractor = folder.ivectors.clone();
        Ok(Self {
            features: folder.features.stream(sample_rate, key)?,
            ivectors: extractor
                .as_ref()
                .map(|extractor| IvectorStream::new(extractor, Schedule::EveryPeriod, None, None)),
            feeder: Feeder {
                network: model.stream()?,
                dims: (model.input_dim(), model.output_dim()),
                cmvn: folder.cmvn.as_ref().map(|cmvn| cmvn.stream(None)),
                extractor,
                held: VecDeque::new(),
                frames_given: 0,
                ivectors_given: 0,
            },
        })
    }

    /// Takes any number of samples, and returns the output frames whose right context is now in.
    ///
    /// If a sample is not finite it fails, and takes none.
    pub fn push(&mut self, samples: &[f32]) -> Result<Matrix> {
        let (mut frames, mut ivectors) = (Vec::new(), Vec::new());
        self.features.push(samples, &mut frames)?;
        self.ivectors
            .iter_mut()
            .for_each(|stream| stream.push(&frames, &mut ivectors));
        Ok(Matrix::from_rows(
            self.feeder.dims.1,
            self.feeder.feed(frames, &ivectors)?,
        ))
    }

    /// Ends the utterance, and returns the rest of its output.
    pub fn finish(mut self) -> Result<Matrix> {
        let (mut frames, mut ivectors) = (Vec::new(), Vec::new());
        self.features.finish(&mut frames);
        if let Some(mut stream) = self.ivectors {
            stream.push(&frames, &mut ivectors);
            stream.finish(&mut ivectors);
        }
        let mut scores = self.feeder.feed(frames, &ivectors)?;
        scores.extend(self.feeder.network.finish()?.as_slice());
        Ok(Matrix::from_rows(self.feeder.dims.1, scores))
    }
}

impl Feeder {
    fn feed(&mut self, mut frames: Vec<f32>, ivectors: &[f32]) -> Result<Vec<f32>> {
        let mut scores = Vec::new();
        self.cmvn
            .iter_mut()
            .for_each(|cmvn| cmvn.normalize(&mut frames));
        self.held.extend(frames);
        if let Some(extractor) = self.extractor.clone() {
            for ivector in ivectors.chunks_exact(extractor.dim()) {
                if self.ivectors_given > 0 {
                    self.give(
                        extractor.frames_for(self.ivectors_given) - 1 - self.frames_given,
                        &mut scores,
                    )?;
                }
                self.network.set_ivector(ivector)?;
                self.ivectors_given += 1;
            }
        }
        if self.extractor.is_none() || self.ivectors_given > 0 {
            self.give(usize::MAX, &mut scores)?;
        }
        Ok(scores)
    }

    fn give(&mut self, most: usize, scores: &mut Vec<f32>) -> Result<()> {
        let (dim, count) = (self.dims.0, most.min(self.held.len() / self.dims.0));
        if count > 0 {
            let frames = Matrix::from_rows(dim, self.held.drain(..count * dim).collect());
            scores.extend(self.network.push(&frames)?.as_slice());
            self.frames_given += count;
        }
        Ok(())
    }
}

impl fmt::Debug for AudioStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AudioStream")
            .field("frames_given", &self.feeder.frames_given)
            .finish_non_exhaustive()
    }
}
