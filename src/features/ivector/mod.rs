//! Online i-vectors: a short vector that describes the speaker, estimated again every few frames
//! from all frames so far.
//!
//! A *background model* is a mixture of Gaussians that fits speech in general. For one speaker, the
//! mean of each Gaussian is taken to be a fixed matrix times that speaker's i-vector. The estimate
//! is the i-vector that explains the frames best. With the sizes of a typical recipe:
//!
//! ```text
//!  40 features      one frame
//! 280 values        normalised by online CMVN, and spliced with 3 frames to each side   scorer.rs
//!  40 values        projected by an LDA matrix                                          scorer.rs
//! 512 likelihoods   one for each Gaussian of the background model                       background.rs
//!   5 posteriors    the frame's shares in its likeliest Gaussians                       posteriors.rs
//! 100 equations     which each frame adds to, and which are solved every 10 frames      estimate.rs
//! ```

mod background;
mod estimate;
#[cfg(feature = "search")]
mod live;
mod options;
mod posteriors;
mod scorer;
mod stream;
mod subspace;
mod sums;
mod whole;

use std::sync::Arc;

pub use background::BackgroundModel;
pub use estimate::Estimate;
#[cfg(feature = "search")]
pub use live::{FrameWeights, LiveIvector};
pub use options::IvectorOptions;
pub use stream::{IvectorSpeaker, IvectorStream, Schedule};
pub use whole::WholeExtractor;

use self::options::required_file;
use self::subspace::Subspace;
use super::{OnlineCmvn, OnlineCmvnOptions, Projection, SpliceOptions};
use crate::cpu::Isa;
use crate::error::{Result, ensure};
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::from_config;
use crate::matrix::Matrix;
use crate::model::gmm::DiagGmm;
use crate::tuning;

/// The files of an extractor, read and checked. All utterances share it.
pub struct IvectorExtractor {
    isa: Isa,
    options: IvectorOptions,
    cmvn: Arc<OnlineCmvn>,
    splice: SpliceOptions,
    /// From a spliced frame to the *projected* frame, which the Gaussians model.
    lda: Projection,
    background: BackgroundModel,
    subspace: Subspace,
}

impl IvectorExtractor {
    /// Reads the files that the options name. Fails if one is missing, or if their sizes disagree.
    pub fn open(options: IvectorOptions, context: &Context) -> Result<Arc<Self>> {
        options.check()?;
        let cmvn_config = required_file("cmvn_config", &options.cmvn_config)?;
        let splice_config = required_file("splice_config", &options.splice_config)?;
        let cmvn_options = from_config(cmvn_config, context)?;
        let splice = from_config(splice_config, context)?;
        Self::with_configs(options, cmvn_options, splice, context)
    }

    /// Like [`open`](Self::open), for a caller who has read the two configs that `options` names.
    pub fn with_configs(
        options: IvectorOptions,
        cmvn_options: OnlineCmvnOptions,
        splice: SpliceOptions,
        context: &Context,
    ) -> Result<Arc<Self>> {
        options.check()?;
        let lda_name = required_file("lda_matrix", &options.lda_matrix)?;
        let ubm_name = required_file("diag_ubm", &options.diag_ubm)?;
        let global_stats = required_file("global_cmvn_stats", &options.global_cmvn_stats)?;
        let cmvn = OnlineCmvn::open(cmvn_options, global_stats, context)?;
        let lda = read_lda(lda_name, cmvn.global.dim(), splice, context)?;
        let ubm: DiagGmm = context.read(ubm_name)?;
        let subspace_name = required_file("ivector_extractor", &options.ivector_extractor)?;
        let subspace: Subspace = context.read(subspace_name)?;

        let dims_agree = lda.outputs == subspace.feature_dim && ubm.dim() == subspace.feature_dim;
        ensure!(
            dims_agree && ubm.gaussians() == subspace.gaussians,
            "{subspace_name} has {} Gaussians of dimension {}, but {ubm_name} has {} of dimension \
             {}, and {lda_name} has {} rows",
            subspace.gaussians,
            subspace.feature_dim,
            ubm.gaussians(),
            ubm.dim(),
            lda.outputs
        );
        let background = BackgroundModel::new(ubm)?;
        Ok(Arc::new(Self {
            isa: Isa::chosen()?,
            options,
            cmvn,
            splice,
            lda,
            background,
            subspace,
        }))
    }

    /// The columns of the features that it takes.
    pub fn feature_dim(&self) -> usize {
        self.cmvn.global.dim()
    }

    /// The length of an i-vector.
    pub fn dim(&self) -> usize {
        self.subspace.dim
    }

    /// The frames from one i-vector to the next.
    pub fn period(&self) -> usize {
        self.options.ivector_period
    }

    /// How many frames a stream must have taken before it gives the i-vector with this index: those
    /// up to the first of its period, and that frame's right context.
    pub fn frames_for(&self, index: usize) -> usize {
        let right_context = usize::from(self.splice.right_context);
        (index * self.period()).saturating_add(1 + right_context)
    }

    /// The i-vectors of a whole utterance: a row for each period, or for each frame if `repeat`.
    ///
    /// `weights` says how much each frame counts. `speaker` holds what the speaker's earlier
    /// utterances have left, if there were any, and this utterance is added to it.
    pub fn extract(
        self: &Arc<Self>,
        features: &Matrix,
        weights: Option<Vec<f32>>,
        repeat: bool,
        speaker: &mut Option<IvectorSpeaker>,
        interrupt: &Interrupt,
    ) -> Result<Matrix> {
        self.check_features(features)?;
        let is_greedy = self.options.greedy_ivector_extractor;
        let schedule = if is_greedy {
            Schedule::AtTheEnd
        } else if repeat {
            Schedule::EveryFrame
        } else {
            Schedule::EveryPeriod
        };
        let mut stream = IvectorStream::new(self, schedule, weights, speaker.take());
        let mut estimates = Vec::new();
        let batch_len = tuning::IVECTOR_BATCH_FRAMES * features.cols();
        for batch in features.as_slice().chunks(batch_len) {
            interrupt.check()?;
            stream.push(batch, &mut estimates);
        }
        *speaker = Some(stream.finish(&mut estimates));
        let estimates = Matrix::from_rows(self.dim(), estimates);

        let frames_per_row = if repeat { 1 } else { self.period() };
        let mut rows = Vec::with_capacity(features.rows().div_ceil(frames_per_row) * self.dim());
        for frame in (0..features.rows()).step_by(frames_per_row) {
            let estimate = if is_greedy { 0 } else { frame / self.period() };
            rows.extend_from_slice(estimates.row(estimate));
        }
        Ok(Matrix::from_rows(self.dim(), rows))
    }

    fn check_features(&self, features: &Matrix) -> Result<()> {
        ensure!(
            features.cols() == self.feature_dim(),
            "the features have dimension {}, but the i-vector extractor takes {}",
            features.cols(),
            self.feature_dim()
        );
        ensure!(
            self.isa.all_finite(features.as_slice()),
            "the features hold a value that is infinite, or no number"
        );
        Ok(())
    }
}

/// Reads the matrix that projects features of dimension `dim` once they are spliced.
fn read_lda(
    name: &str,
    dim: usize,
    splice: SpliceOptions,
    context: &Context,
) -> Result<Projection> {
    let matrix: Matrix = context.read(name)?;
    let frames = splice.frames();
    Projection::transform(&matrix, dim * frames).map_err(|error| {
        let hint = format!("{frames} frames of dimension {dim} are spliced");
        error.with_hint(hint).in_file(name)
    })
}
