//! Filter banks and MFCCs as plain tables, for an export that must compute them without this crate.

use super::mel;
use super::options::{FeatureOptions, SpectrumOptions};
use super::output::cosines;
use super::plan::Plan;
use crate::error::{Result, bail};
use crate::matrix::Matrix;

/// The steps from samples to features, in the order in which they apply.
pub struct MelSteps {
    pub options: SpectrumOptions,
    /// Where frame 0 begins in the audio. It is negative if the audio is mirrored there.
    pub first_sample: isize,
    pub frame_shift: usize,
    /// A weight for each sample of a frame.
    pub window: Vec<f32>,
    pub fft_len: usize,
    /// Whether the filters take the power, and not the magnitude.
    pub use_power: bool,
    /// A row for each filter, and a column for each frequency.
    pub filters: Matrix,
    pub takes_log: bool,
    /// For MFCCs: a row for each cepstrum, and a column for each filter.
    pub cosines: Option<Matrix>,
    pub energy: Option<EnergyColumn>,
    /// The columns of the features.
    pub dim: usize,
}

/// The log of a frame's energy. It is added to a filter bank, and replaces cepstrum 0 of MFCCs.
pub struct EnergyColumn {
    pub floor: f32,
    pub comes_last: bool,
}

impl MelSteps {
    /// Fails on values that Kaldi's tool would refuse, and on other kinds of features.
    pub fn new(options: &FeatureOptions) -> Result<Self> {
        let plan = Plan::new(options.clone())?;
        let mut takes_log = true;
        let mut cepstra = None;
        match options {
            FeatureOptions::Fbank(fbank) => takes_log = fbank.use_log_fbank,
            FeatureOptions::Mfcc(mfcc) => cepstra = Some(cosines(mfcc)?),
            FeatureOptions::Plp(_) | FeatureOptions::Spectrogram(_) => {
                bail!("the features are neither filter banks nor MFCCs")
            }
        }
        let energy = EnergyColumn {
            floor: options.energy_floor(),
            comes_last: options.puts_energy_last(),
        };
        Ok(Self {
            options: options.spectrum().clone(),
            first_sample: plan.first_sample(0),
            frame_shift: plan.frame_shift,
            fft_len: plan.fft.len(),
            use_power: options.use_power(),
            filters: mel::filters(options.spectrum(), plan.fft.len())?,
            takes_log,
            cosines: cepstra,
            energy: options.use_energy().then_some(energy),
            dim: plan.dim(),
            window: plan.window,
        })
    }
}
