//! Notices samples that are on the wrong scale.
//!
//! Kaldi's features expect the scale of 16-bit integers. Audio on another scale gives features
//! that look fine and are useless, so it gets a warning. Real audio may be very quiet, though, and
//! a small peak alone proves nothing. But quiet 16-bit and 24-bit recordings take only a few
//! distinct values, while floats between -1 and 1 fall anywhere between those:
//!
//! ```text
//! samples                      verdict
//! 0 0 0 0                      fine: silence
//! 0 1 -1 0                     fine: the quietest 16-bit audio
//! 0.25 -0.5 0.00390625         fine: whole steps of 1/256, as in 24-bit audio
//! 0.31 -0.07 1.02              too quiet: floats between -1 and 1
//! 0.31 -0.07 1.02 2500         fine: a recording that fades in
//! 163840000 -9830400           too loud: 32-bit integers
//! ```

use crate::cpu::Isa;
use crate::error::{Result, ensure, ensure_option, excerpt};
use crate::log::warning;

/// The magnitude of the loudest sample on Kaldi's scale. The limits below are on that scale too.
const KALDI_FULL_SCALE: f32 = 32768.0;
/// Float audio may pass full scale by a few times. Even soft speech in 24-bit integers passes this.
const MAX_PLAUSIBLE_PEAK: f32 = 8.0 * KALDI_FULL_SCALE;
/// Floats between -1 and 1 stay below this, even after resampling or lossy decoding overshoots.
const MAX_UNIT_PEAK: f32 = 2.0;
/// Audio that stays below this is silence on either scale: it is 60 dB below a full scale of 1.
const MAX_SILENT_PEAK: f32 = 0.001;
/// The values that 24-bit audio can take from one 16-bit value up to the next.
const STEPS_OF_24_BITS: f32 = 256.0;
/// A live stream may never end, so it is called too quiet after this many seconds of such samples.
/// That outlasts a fade-in, or the lead-in of a lossy file.
const PATIENCE_SECONDS: u64 = 5;

/// The scale of a caller's samples. The default is Kaldi's, which is then only assumed.
#[derive(Clone, Copy, Debug, Default)]
pub struct SampleScale {
    stated_full_scale: Option<f32>,
}

impl SampleScale {
    /// The scale on which the loudest possible sample has the magnitude `full_scale`.
    pub fn stated(full_scale: f32) -> Result<Self> {
        let scale = Self {
            stated_full_scale: Some(full_scale),
        };
        ensure_option!(
            full_scale > 0.0 && scale.gain().is_normal(),
            "`full_scale` must be a positive number, such as 1 or 32768, not {full_scale}"
        );
        Ok(scale)
    }

    /// The factor that brings a sample to Kaldi's scale.
    pub fn gain(self) -> f32 {
        KALDI_FULL_SCALE / self.full_scale()
    }

    fn full_scale(self) -> f32 {
        self.stated_full_scale.unwrap_or(KALDI_FULL_SCALE)
    }
}

/// What is wrong with the level of some audio.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    TooQuiet,
    TooLoud,
}

/// Watches the level of one utterance, and warns at most once.
///
/// It judges quietness only at whole seconds and at the end, so its verdict does not depend on how
/// the audio is cut.
pub struct LevelCheck {
    isa: Isa,
    scale: SampleScale,
    sample_rate: u64,
    /// The utterance's key, if a tool reads it from a file. A caller of the library gives none.
    key: Vec<u8>,
    /// Whether to judge before the end.
    is_live: bool,
    /// The greatest magnitude so far, on Kaldi's scale.
    peak: f32,
    /// The samples so far. This count and the next stop once the audio has proved loud enough.
    samples_seen: u64,
    /// How many of them no 16-bit or 24-bit recording can hold.
    samples_between_steps: u64,
    reported: Option<Fault>,
}

impl LevelCheck {
    /// A check for a live stream. `sample_rate` must be positive.
    pub fn new(isa: Isa, scale: SampleScale, sample_rate: u32, key: &[u8]) -> Self {
        Self {
            isa,
            scale,
            sample_rate: sample_rate.into(),
            key: key.to_vec(),
            is_live: true,
            peak: 0.0,
            samples_seen: 0,
            samples_between_steps: 0,
            reported: None,
        }
    }

    /// Judges quietness only at the end, so that a quiet start of any length gives no warning. This
    /// is for a whole recording, which is sure to end.
    pub fn wait_for_end(&mut self) {
        self.is_live = false;
    }

    /// The greatest magnitude among `samples`, on Kaldi's scale. Fails if any is not finite.
    pub fn peak_of(&self, samples: &[f32]) -> Result<f32> {
        // The bits of magnitudes sort as the magnitudes do, with infinity and NaN last. So one pass
        // over integers finds the peak, and checks every sample too.
        let peak_bits = self.isa.compile(
            #[inline(always)]
            || {
                let mut peak_bits = 0;
                for sample in samples {
                    peak_bits = sample.abs().to_bits().max(peak_bits);
                }
                peak_bits
            },
        );
        let peak = f32::from_bits(peak_bits) * self.scale.gain();
        ensure!(peak.is_finite(), "a sample is infinite, or no number");
        Ok(peak)
    }

    /// Takes the next samples, on the caller's scale. If one is not finite it fails, and takes none.
    pub fn push(&mut self, samples: &[f32]) -> Result<()> {
        let peak = self.peak_of(samples)?;
        let mut rest = samples;
        // Ordinary audio leaves this loop in its first second, and never enters it again.
        while !rest.is_empty() && self.peak <= MAX_UNIT_PEAK {
            let until_whole_second = self.sample_rate - self.samples_seen % self.sample_rate;
            let (piece, later) = rest.split_at(rest.len().min(until_whole_second as usize));
            self.examine(piece);
            rest = later;
        }
        self.peak = self.peak.max(peak);
        if self.peak > MAX_PLAUSIBLE_PEAK {
            self.report(Fault::TooLoud);
        }
        Ok(())
    }

    /// Gives the verdict on audio that has ended.
    pub fn finish(&mut self) {
        if self.seems_too_quiet() {
            self.report(Fault::TooQuiet);
        }
    }

    /// Looks at each sample of a piece that ends at the next whole second or before.
    fn examine(&mut self, piece: &[f32]) {
        let gain = self.scale.gain();
        for sample in piece {
            let magnitude = sample.abs() * gain;
            self.peak = self.peak.max(magnitude);
            if self.peak > MAX_UNIT_PEAK {
                return;
            }
            let steps = magnitude * STEPS_OF_24_BITS;
            let whole_steps = steps as u32 as f32;
            self.samples_between_steps += u64::from(steps != whole_steps);
        }
        self.samples_seen += piece.len() as u64;

        let is_whole_second = self.samples_seen.is_multiple_of(self.sample_rate);
        let has_waited = self.samples_between_steps >= PATIENCE_SECONDS * self.sample_rate;
        if self.is_live && is_whole_second && has_waited && self.seems_too_quiet() {
            self.report(Fault::TooQuiet);
        }
    }

    fn seems_too_quiet(&self) -> bool {
        // Stating Kaldi's own scale is how a caller says that the audio really is this quiet.
        let is_vouched_for = self.scale.stated_full_scale == Some(KALDI_FULL_SCALE);
        let has_unit_peak = MAX_SILENT_PEAK < self.peak && self.peak <= MAX_UNIT_PEAK;
        has_unit_peak && self.samples_between_steps > 0 && !is_vouched_for
    }

    fn report(&mut self, fault: Fault) {
        if self.reported.is_none() {
            self.reported = Some(fault);
            warning!("{}", self.message(fault));
        }
    }

    fn message(&self, fault: Fault) -> String {
        let level = match fault {
            Fault::TooQuiet => "are more than 80 dB below",
            Fault::TooLoud => "go far beyond",
        };
        if !self.key.is_empty() {
            let cause = match fault {
                Fault::TooQuiet => "unless it is silence, it was written on too small a scale",
                Fault::TooLoud => "floats in an audio file must lie between -1 and 1",
            };
            let key = excerpt(&self.key);
            return format!("The samples of {key} {level} full scale; {cause}");
        }
        if let Some(full_scale) = self.scale.stated_full_scale {
            return format!("The samples {level} the stated `full_scale` of {full_scale}");
        }
        let remedy = match fault {
            Fault::TooQuiet => "for floats between -1 and 1, state a `full_scale` of 1",
            Fault::TooLoud => "for 32-bit integers, state a `full_scale` of 2147483648",
        };
        format!("The samples {level} 32768, the full scale of 16-bit integers; {remedy}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: usize = 100;

    fn tone(amplitude: f32, seconds: usize) -> Vec<f32> {
        let times = 0..seconds * RATE;
        times.map(|time| amplitude * (time as f32).sin()).collect()
    }

    fn check_for(scale: SampleScale) -> LevelCheck {
        LevelCheck::new(Isa::chosen().unwrap(), scale, RATE as u32, b"")
    }

    /// The verdict on a stream, which must be the same for every way of cutting it.
    fn verdict(samples: &[f32], scale: SampleScale) -> Option<Fault> {
        let verdicts = [1, 7, RATE, samples.len()].map(|piece_len| {
            let mut check = check_for(scale);
            for piece in samples.chunks(piece_len) {
                check.push(piece).unwrap();
            }
            check.finish();
            check.reported
        });
        assert_eq!(verdicts, [verdicts[0]; 4]);
        verdicts[0]
    }

    #[test]
    fn quiet_silent_and_clipped_recordings_pass() {
        let in_steps = |steps: f32| -> Vec<f32> {
            let samples = tone(steps, 8).into_iter();
            samples.map(|sample| sample.round() / steps).collect()
        };
        let fading_in = [tone(0.0, 9), tone(0.5, 4), tone(3000.0, 1)].concat();
        let recordings = [
            tone(0.0, 8),
            tone(1e-6, 8),
            in_steps(1.0),
            in_steps(STEPS_OF_24_BITS),
            tone(5.0, 8),
            tone(50_000.0, 1),
            fading_in,
        ];
        for samples in recordings {
            assert_eq!(verdict(&samples, SampleScale::default()), None);
        }
    }

    #[test]
    fn other_scales_are_noticed() {
        let assumed = SampleScale::default();
        for amplitude in [0.01, 1.0, 1.02] {
            assert_eq!(verdict(&tone(amplitude, 1), assumed), Some(Fault::TooQuiet));
        }
        for amplitude in [3000.0 * 256.0, 3000.0 * 65536.0] {
            assert_eq!(verdict(&tone(amplitude, 1), assumed), Some(Fault::TooLoud));
        }
    }

    #[test]
    fn a_stated_scale_is_checked_too() {
        let stated = |full_scale| SampleScale::stated(full_scale).unwrap();
        assert_eq!(verdict(&tone(0.5, 1), stated(1.0)), None);
        assert_eq!(verdict(&tone(0.5, 1), stated(32768.0)), None);
        assert_eq!(verdict(&tone(3000.0, 1), stated(1.0)), Some(Fault::TooLoud));
        for impossible in [0.0, -1.0, f32::NAN, f32::INFINITY] {
            assert!(SampleScale::stated(impossible).is_err());
        }
    }

    #[test]
    fn only_a_live_stream_is_judged_before_its_end() {
        let late_speech = [tone(0.5, 7), tone(3000.0, 1)].concat();
        let assumed = SampleScale::default();
        assert_eq!(verdict(&late_speech, assumed), Some(Fault::TooQuiet));

        let mut whole = check_for(assumed);
        whole.wait_for_end();
        whole.push(&late_speech).unwrap();
        whole.finish();
        assert_eq!(whole.reported, None);
    }

    #[test]
    fn a_sample_that_is_not_finite_on_kaldis_scale_is_refused() {
        let mut check = check_for(SampleScale::stated(1.0).unwrap());
        for sample in [f32::NAN, f32::NEG_INFINITY, f32::MAX] {
            assert!(check.push(&[0.5, sample]).is_err());
        }
        assert_eq!(check.peak, 0.0);
    }
}
