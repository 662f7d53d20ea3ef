//! Kaldi's options for filter banks, cepstra and spectrograms.

use crate::io::options::{Field, Options, named_values, options};

/// The weights that taper each frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WindowType {
    /// A raised cosine that does not reach zero.
    Hamming,
    /// A raised cosine that does.
    Hanning,
    /// Kaldi's own: the Hanning window to the power of 0.85.
    Povey,
    /// No tapering.
    Rectangular,
    /// Half a period of a sine.
    Sine,
    /// A sum of two cosines, with the constant `blackman_coeff`.
    Blackman,
}

named_values!(WindowType {
    Hamming => "hamming",
    Hanning => "hanning",
    Povey => "povey",
    Rectangular => "rectangular",
    Sine => "sine",
    Blackman => "blackman",
});

options! {
    /// What the kinds of features have in common: the frames, their window and the mel filters.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct SpectrumOptions {
        /// The sample rate that the features are made at.
        pub sample_frequency: f32 = 16000.0 => "HZ",
        /// Resample audio of a higher rate.
        pub allow_downsample: bool = false,
        /// Resample audio of a lower rate.
        pub allow_upsample: bool = false,
        /// The length of a frame.
        pub frame_length: f32 = 25.0 => "MS",
        /// The time from one frame to the next.
        pub frame_shift: f32 = 10.0 => "MS",
        /// Make only frames that lie wholly in the audio; if false, mirror its ends.
        pub snip_edges: bool = true,
        /// Add noise of this deviation, seeded by the utterance's key.
        pub dither: f32 = 1.0 => "DEVIATION",
        /// Subtract each frame's mean.
        pub remove_dc_offset: bool = true,
        /// Subtract this much of the sample before.
        pub preemphasis_coefficient: f32 = 0.97 => "SHARE",
        /// The window on each frame.
        pub window_type: WindowType = WindowType::Povey => "NAME",
        /// The constant of the Blackman window.
        pub blackman_coeff: f32 = 0.42 => "X",
        /// Pad each frame with zeros to a power of two.
        pub round_to_power_of_two: bool = true,
        /// The number of triangular filters.
        pub num_mel_bins: usize = 23 => "N",
        /// Where the first filter begins.
        pub low_freq: f32 = 20.0 => "HZ",
        /// Where the last filter ends; 0 or less counts from half the sample rate.
        pub high_freq: f32 = 0.0 => "HZ",
        /// Warp the frequencies by this factor (VTLN).
        pub vtln_warp: f32 = 1.0 => "FACTOR",
        /// The lower bend of the warping.
        pub vtln_low: f32 = 100.0 => "HZ",
        /// The upper bend of the warping; a negative one counts from half the sample rate.
        pub vtln_high: f32 = -500.0 => "HZ",
        /// The least energy.
        pub energy_floor: f32 = 0.0 => "ENERGY",
        /// Take the energy before pre-emphasis and the window.
        pub raw_energy: bool = true,
        /// Put the energy, or C0, last.
        pub htk_compat: bool = false,
        /// Subtract the utterance's mean from its features.
        pub subtract_mean: bool = false,
        // Accepted because Kaldi's configs may hold them. They have no effect on the features.
        max_feature_vectors: i32 = -1,
        debug_mel: bool = false,
    }
}

options! {
    /// The options of `compute-mfcc-feats`, with Kaldi's names and defaults.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct MfccOptions {
        /// The number of cepstra, with C0.
        pub num_ceps: usize = 13 => "N",
        /// Give the log of the energy in place of C0.
        pub use_energy: bool = true,
        /// How much higher cepstra are scaled up; 0 for not at all.
        pub cepstral_lifter: f32 = 22.0 => "X",
    }
    including {
        /// The frames and the mel filters.
        pub spectrum: SpectrumOptions,
    }
}

options! {
    /// The options of `compute-fbank-feats`, with Kaldi's names and defaults.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct FbankOptions {
        /// Add a column with the log of the energy.
        pub use_energy: bool = false,
        /// Take the log of each filter's output.
        pub use_log_fbank: bool = true,
        /// Filter the power, not the magnitude.
        pub use_power: bool = true,
    }
    including {
        /// The frames and the mel filters.
        pub spectrum: SpectrumOptions,
    }
}

options! {
    /// The options of `compute-plp-feats`, with Kaldi's names and defaults.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct PlpOptions {
        /// The number of earlier samples from which each is predicted.
        pub lpc_order: usize = 12 => "N",
        /// The number of cepstra, with C0; at most one more than that order.
        pub num_ceps: usize = 13 => "N",
        /// Give the log of the energy in place of C0.
        pub use_energy: bool = true,
        /// Raise each filter's output to this power.
        pub compress_factor: f32 = 0.33333 => "X",
        /// How much higher cepstra are scaled up; 0 for not at all.
        pub cepstral_lifter: f32 = 22.0 => "X",
        /// Multiply the cepstra by this.
        pub cepstral_scale: f32 = 1.0 => "X",
    }
    including {
        /// The frames and the mel filters.
        pub spectrum: SpectrumOptions,
    }
}

options! {
    /// The options of `compute-spectrogram-feats`, with Kaldi's names and defaults.
    ///
    /// The features are the log of the power at each frequency, but the first column holds the log
    /// of the frame's energy.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct SpectrogramOptions {
        /// Give the real and the imaginary part of the Fourier transform at each frequency.
        pub return_raw_fft: bool = false,
    }
    including {
        /// The frames. The options of the mel filters, and `htk_compat`, have no effect.
        pub spectrum: SpectrumOptions,
    }
}

/// The options of any kind of features.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FeatureOptions {
    /// Mel-frequency cepstra.
    Mfcc(MfccOptions),
    /// Mel filter banks.
    Fbank(FbankOptions),
    /// Cepstra by perceptual linear prediction.
    Plp(PlpOptions),
    /// The spectrum of each frame, without filters.
    Spectrogram(SpectrogramOptions),
}

impl From<MfccOptions> for FeatureOptions {
    fn from(options: MfccOptions) -> Self {
        Self::Mfcc(options)
    }
}

impl From<FbankOptions> for FeatureOptions {
    fn from(options: FbankOptions) -> Self {
        Self::Fbank(options)
    }
}

impl From<PlpOptions> for FeatureOptions {
    fn from(options: PlpOptions) -> Self {
        Self::Plp(options)
    }
}

impl From<SpectrogramOptions> for FeatureOptions {
    fn from(options: SpectrogramOptions) -> Self {
        Self::Spectrogram(options)
    }
}

impl Options for FeatureOptions {
    fn fields(&mut self) -> Vec<Field<'_>> {
        match self {
            Self::Mfcc(options) => options.fields(),
            Self::Fbank(options) => options.fields(),
            Self::Plp(options) => options.fields(),
            Self::Spectrogram(options) => options.fields(),
        }
    }
}

impl FeatureOptions {
    /// The options that all kinds have.
    pub fn spectrum(&self) -> &SpectrumOptions {
        match self {
            Self::Mfcc(options) => &options.spectrum,
            Self::Fbank(options) => &options.spectrum,
            Self::Plp(options) => &options.spectrum,
            Self::Spectrogram(options) => &options.spectrum,
        }
    }

    /// The same, to be changed.
    pub fn spectrum_mut(&mut self) -> &mut SpectrumOptions {
        match self {
            Self::Mfcc(options) => &mut options.spectrum,
            Self::Fbank(options) => &mut options.spectrum,
            Self::Plp(options) => &mut options.spectrum,
            Self::Spectrogram(options) => &mut options.spectrum,
        }
    }

    /// Whether one column holds the log of the frame's energy.
    pub(crate) fn use_energy(&self) -> bool {
        match self {
            Self::Mfcc(options) => options.use_energy,
            Self::Fbank(options) => options.use_energy,
            Self::Plp(options) => options.use_energy,
            Self::Spectrogram(options) => !options.return_raw_fft,
        }
    }

    /// Whether that column is the last, as in HTK, and not the first.
    pub(super) fn puts_energy_last(&self) -> bool {
        self.spectrum().htk_compat && !matches!(self, Self::Spectrogram(_))
    }

    /// The least energy. Kaldi has a small floor of its own, which is lower in one case.
    pub(super) fn energy_floor(&self) -> f32 {
        let own_floor = match self {
            Self::Plp(options) if !options.spectrum.raw_energy => f32::MIN_POSITIVE,
            _ => f32::EPSILON,
        };
        own_floor.max(self.spectrum().energy_floor)
    }

    /// Whether the spectrum is of the power. Only filter banks can take the magnitude.
    pub(super) fn use_power(&self) -> bool {
        match self {
            Self::Fbank(options) => options.use_power,
            Self::Mfcc(_) | Self::Plp(_) | Self::Spectrogram(_) => true,
        }
    }
}
