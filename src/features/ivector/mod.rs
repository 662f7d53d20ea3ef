//! Online i-vectors: an estimate of the speaker, renewed every few frames from all frames so far.

mod estimate;
mod posteriors;
mod stream;
mod subspace;
mod sums;

use std::sync::Arc;

pub use stream::{IvectorSpeaker, IvectorStream, Schedule};

use self::subspace::Subspace;
use super::{OnlineCmvn, Projection, SpliceOptions};
use crate::cpu::Isa;
use crate::error::{Result, ensure, ensure_option, option_error};
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::{self, Unknown, given, options};
use crate::matrix::Matrix;
use crate::model::gmm::DiagGmm;
use crate::ops::Stage;

options! {
    #[derive(Clone, Debug)]
    pub struct IvectorOptions {
        /// The extractor, such as final.ie.
        pub ivector_extractor: Option<String> = None => "FILE",
        /// The background model, such as final.dubm.
        pub diag_ubm: Option<String> = None => "FILE",
        /// The transform of the spliced features, such as final.mat.
        pub lda_matrix: Option<String> = None => "FILE",
        /// The CMVN statistics of all speakers.
        pub global_cmvn_stats: Option<String> = None => "FILE",
        /// A file with options of apply-cmvn-online.
        pub cmvn_config: Option<String> = None => "FILE",
        /// A file with options of splice-feats.
        pub splice_config: Option<String> = None => "FILE",
        /// Give normalised features to the extractor too, not only to the background model.
        online_cmvn_iextractor: bool = false,
        /// The frames from one i-vector to the next.
        ivector_period: usize = 10 => "FRAMES",
        /// The most Gaussians that a frame counts for.
        num_gselect: usize = 5 => "N",
        /// Drop smaller posteriors.
        min_post: f32 = 0.025 => "SHARE",
        /// What a frame counts for against the prior.
        posterior_scale: f32 = 0.1 => "WEIGHT",
        /// Beyond this count of scaled frames the prior grows with them; 0 for never.
        pub max_count: f32 = 0.0 => "COUNT",
        /// How much of a speaker is carried to their next utterance.
        max_remembered_frames: f32 = 1000.0 => "FRAMES",
        /// Estimate one i-vector from the whole utterance, and give it throughout.
        greedy_ivector_extractor: bool = false,
        // Kaldi's tool overrides it too.
        use_most_recent_ivector: bool = false,
    }
}

impl IvectorOptions {
    pub fn files(&mut self) -> [&mut Option<String>; 6] {
        [
            &mut self.ivector_extractor,
            &mut self.diag_ubm,
            &mut self.lda_matrix,
            &mut self.global_cmvn_stats,
            &mut self.cmvn_config,
            &mut self.splice_config,
        ]
    }

    fn check(&self) -> Result<()> {
        let Self {
            min_post,
            posterior_scale: scale,
            ..
        } = *self;
        ensure_option!(
            self.ivector_period > 0 && self.num_gselect > 0,
            "`ivector_period` and `num_gselect` must be positive"
        );
        ensure_option!(
            (0.0..0.5).contains(&min_post),
            "`min_post` must be at least 0 and below 0.5, not {min_post}"
        );
        ensure_option!(
            0.0 < scale && scale <= 1.0,
            "`posterior_scale` must be above 0 and at most 1, not {scale}"
        );
        ensure_option!(
            self.max_count >= 0.0 && self.max_remembered_frames >= 0.0,
            "`max_count` and `max_remembered_frames` cannot be negative"
        );
        Ok(())
    }
}

pub struct IvectorExtractor {
    isa: Isa,
    options: IvectorOptions,
    cmvn: Arc<OnlineCmvn>,
    splice: SpliceOptions,
    lda: Projection,
    /// From a transformed frame and its squares to each Gaussian's log-likelihood.
    background: Projection,
    subspace: Subspace,
}

fn needed<'a>(name: &str, file: &'a Option<String>) -> Result<&'a str> {
    given(file).ok_or_else(|| {
        option_error!("i-vectors need `{name}`=FILE, which is usually in ivector_extractor.conf")
    })
}

impl IvectorExtractor {
    pub fn open(options: IvectorOptions, context: &Context) -> Result<Arc<Self>> {
        options.check()?;
        let (lda_name, ubm_name) = (
            needed("lda_matrix", &options.lda_matrix)?,
            needed("diag_ubm", &options.diag_ubm)?,
        );
        let cmvn_options = options::from_config(
            needed("cmvn_config", &options.cmvn_config)?,
            Unknown::Refused,
            context,
        )?;
        let cmvn = OnlineCmvn::open(
            cmvn_options,
            needed("global_cmvn_stats", &options.global_cmvn_stats)?,
            context,
        )?;
        let splice: SpliceOptions = options::from_config(
            needed("splice_config", &options.splice_config)?,
            Unknown::Refused,
            context,
        )?;
        let (dim, frames) = (cmvn.global.dim(), splice.frames());
        let lda = Projection::transform(&context.read::<Matrix>(lda_name)?, dim * frames).map_err(
            |error| {
                error
                    .with_hint(format_args!(
                        "{frames} frames of dimension {dim} are spliced"
                    ))
                    .in_file(lda_name)
            },
        )?;
        let ubm: DiagGmm = context.read(ubm_name)?;
        let name = needed("ivector_extractor", &options.ivector_extractor)?;
        let subspace: Subspace = context.read(name)?;
        ensure!(
            (lda.outputs, ubm.dim(), ubm.gaussians())
                == (
                    subspace.feature_dim,
                    subspace.feature_dim,
                    subspace.gaussians
                ),
            "{name} has {} Gaussians of dimension {}, but {ubm_name} has {} of dimension {}, and {lda_name} has {} rows",
            subspace.gaussians,
            subspace.feature_dim,
            ubm.gaussians(),
            ubm.dim(),
            lda.outputs
        );
        let (weights, bias) = DiagGmm::as_affine(&[ubm])?;
        let background = Projection::new(&weights, vec![Stage::Shift(bias)])?;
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

    pub fn feature_dim(&self) -> usize {
        self.cmvn.global.dim()
    }

    pub fn dim(&self) -> usize {
        self.subspace.dim
    }

    pub fn period(&self) -> usize {
        self.options.ivector_period
    }

    /// The frames that must be in before the i-vector with this index is.
    pub fn frames_for(&self, index: usize) -> usize {
        (index * self.period()).saturating_add(1 + usize::from(self.splice.right_context))
    }

    /// A row for each period of a whole utterance, or for each frame if `repeat`. `speaker` is read and renewed.
    pub fn extract(
        self: &Arc<Self>,
        features: &Matrix,
        weights: Option<Vec<f32>>,
        repeat: bool,
        speaker: &mut Option<IvectorSpeaker>,
        interrupt: &Interrupt,
    ) -> Result<Matrix> {
        let (frames, dim, is_greedy) = (
            features.rows(),
            features.cols(),
            self.options.greedy_ivector_extractor,
        );
        ensure!(
            dim == self.feature_dim(),
            "the features have dimension {dim}, but the i-vector extractor takes {}",
            self.feature_dim()
        );
        ensure!(
            self.isa.all_finite(features.as_slice()),
            "the features hold a value that is infinite, or no number"
        );
        let schedule = match (is_greedy, repeat) {
            (true, _) => Schedule::AtTheEnd,
            (_, true) => Schedule::EveryFrame,
            _ => Schedule::EveryPeriod,
        };
        let (mut stream, mut estimates) = (
            IvectorStream::new(self, schedule, weights, speaker.take()),
            Vec::new(),
        );
        for piece in features.as_slice().chunks(stream::BATCH * dim) {
            interrupt.check()?;
            stream.push(piece, &mut estimates);
        }
        *speaker = Some(stream.finish(&mut estimates));
        let (estimates, step) = (
            Matrix::from_rows(self.dim(), estimates),
            if repeat { 1 } else { self.period() },
        );
        let rows = (0..frames)
            .step_by(step)
            .map(|frame| estimates.row(if is_greedy { 0 } else { frame / self.period() }));
        Ok(Matrix::from_rows(
            self.dim(),
            rows.collect::<Vec<_>>().concat(),
        ))
    }
}
