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
use crate::error::{Result, ensure, error};
use crate::io::options::{self, Others, finite, given};
use crate::io::{self, scope};
use crate::matrix::Matrix;
use crate::model::gmm::DiagGmm;
use crate::ops::Stage;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct IvectorOptions {
    /// The extractor, such as final.ie
    #[arg(long, value_name = "FILE")]
    pub ivector_extractor: Option<String>,
    /// The background model, such as final.dubm
    #[arg(long, value_name = "FILE")]
    pub diag_ubm: Option<String>,
    /// The transform of the spliced features, such as final.mat
    #[arg(long, value_name = "FILE")]
    pub lda_matrix: Option<String>,
    /// The CMVN statistics of all speakers
    #[arg(long, value_name = "FILE")]
    pub global_cmvn_stats: Option<String>,
    /// A file with options of apply-cmvn-online
    #[arg(long, value_name = "FILE")]
    pub cmvn_config: Option<String>,
    /// A file with options of splice-feats
    #[arg(long, value_name = "FILE")]
    pub splice_config: Option<String>,
    /// Give normalised features to the extractor too, not only to the background model
    #[arg(long)]
    online_cmvn_iextractor: bool,
    /// The frames from one i-vector to the next
    #[arg(long, default_value_t = 10, value_name = "FRAMES")]
    ivector_period: usize,
    /// The most Gaussians that a frame counts for
    #[arg(long, default_value_t = 5, value_name = "N")]
    num_gselect: usize,
    /// Drop smaller posteriors
    #[arg(long, default_value_t = 0.025, value_name = "SHARE", value_parser = finite)]
    min_post: f32,
    /// What a frame counts for against the prior
    #[arg(long, default_value_t = 0.1, value_name = "WEIGHT", value_parser = finite)]
    posterior_scale: f32,
    /// Beyond this count of scaled frames the prior grows with them; 0 for never
    #[arg(long, default_value_t = 0.0, value_name = "COUNT", value_parser = finite)]
    max_count: f32,
    /// How much of a speaker is carried to their next utterance
    #[arg(long, default_value_t = 1000.0, value_name = "FRAMES", value_parser = finite)]
    max_remembered_frames: f32,
    /// Estimate one i-vector from the whole utterance, and give it throughout
    #[arg(long)]
    greedy_ivector_extractor: bool,
    // Kaldi's tool overrides it too.
    #[arg(long, hide = true)]
    use_most_recent_ivector: bool,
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
        ensure!(
            self.ivector_period > 0 && self.num_gselect > 0,
            "--ivector-period and --num-gselect must be positive"
        );
        ensure!(
            (0.0..0.5).contains(&min_post),
            "--min-post must be at least 0 and below 0.5, not {min_post}"
        );
        ensure!(
            0.0 < scale && scale <= 1.0,
            "--posterior-scale must be above 0 and at most 1, not {scale}"
        );
        ensure!(
            self.max_count >= 0.0 && self.max_remembered_frames >= 0.0,
            "--max-count and --max-remembered-frames cannot be negative"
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
        error!("i-vectors need --{name}=FILE, which is usually in ivector_extractor.conf")
    })
}

impl IvectorExtractor {
    pub fn open(options: IvectorOptions) -> Result<Arc<Self>> {
        options.check()?;
        let (lda_name, ubm_name) = (
            needed("lda-matrix", &options.lda_matrix)?,
            needed("diag-ubm", &options.diag_ubm)?,
        );
        let cmvn_options = options::read(
            needed("cmvn-config", &options.cmvn_config)?,
            Others::Refused,
        )?;
        let cmvn = OnlineCmvn::open(
            cmvn_options,
            needed("global-cmvn-stats", &options.global_cmvn_stats)?,
        )?;
        let splice: SpliceOptions = options::read(
            needed("splice-config", &options.splice_config)?,
            Others::Refused,
        )?;
        let (dim, frames) = (cmvn.global.dim(), splice.frames());
        let lda = Projection::transform(&io::read::<Matrix>(lda_name)?, dim * frames).map_err(
            |error| {
                error
                    .with_hint(format_args!(
                        "{frames} frames of dimension {dim} are spliced"
                    ))
                    .in_file(lda_name)
            },
        )?;
        let ubm: DiagGmm = io::read(ubm_name)?;
        let name = needed("ivector-extractor", &options.ivector_extractor)?;
        let subspace: Subspace = io::read(name)?;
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
            scope::check_interrupt()?;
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
