//! Kaldi's pitch features, which the models of tonal languages take beside their cepstra.
//!
//! ```text
//! samples -> signal -> lags -> viterbi -> track -> processing -> voicing, log pitch, its slope
//!            '-------- tracker --------'
//! ```
//!
//! Every frame gets a pitch, voiced or not. Through unvoiced frames the track runs straight from one
//! voiced stretch to the next.

mod added;
mod lags;
mod options;
mod processing;
mod signal;
mod stream;
mod tracker;
mod viterbi;

pub use added::{AddedPitch, Columns, PitchedStream};
pub use options::{PitchOptions, ProcessingOptions, TrackingOptions};

use self::processing::Processor;
use self::stream::PitchStream;
use self::tracker::{Pace, TrackPoint, Tracker};
use crate::error::{Result, ensure};
use crate::matrix::Matrix;

/// The NCCF and the pitch.
const TRACK_DIM: usize = 2;

impl TrackingOptions {
    /// Fails if no tracker can be made from these.
    pub fn validate(&self) -> Result<()> {
        Tracker::new(self, Pace::OfOptions, self.sample_frequency as u32).map(drop)
    }

    /// The NCCF and the pitch in Hz of each frame.
    pub fn track(&self, samples: &[f32], sample_rate: u32) -> Result<Matrix> {
        ensure_finite(samples)?;
        let mut tracker = Tracker::new(self, Pace::OfOptions, sample_rate)?;
        let mut track = Vec::new();
        let mut take_new_frames =
            |tracker: &mut Tracker| track.extend_from_slice(tracker.track_from(track.len()));
        tracker.push(samples, &mut take_new_frames);
        tracker.finish();
        take_new_frames(&mut tracker);
        Ok(Matrix::from_rows(TRACK_DIM, bytemuck::cast_vec(track)))
    }
}

impl ProcessingOptions {
    /// The features of a track that [`TrackingOptions::track`] made. `key` seeds their noise.
    pub fn process(&self, track: &Matrix, key: &[u8]) -> Result<Matrix> {
        ensure!(
            track.cols() == TRACK_DIM || track.rows() == 0,
            "a pitch track has the dimension {TRACK_DIM}, not {}",
            track.cols()
        );
        let points: &[TrackPoint] = bytemuck::cast_slice(track.as_slice());
        for (frame, TrackPoint { nccf, hertz }) in points.iter().enumerate() {
            ensure!(
                nccf.is_finite() && hertz.is_finite() && *hertz > 0.0,
                "frame {frame} has the NCCF {nccf} and the pitch {hertz}, which no track has"
            );
        }
        let mut features = Vec::new();
        Processor::new(self, key).process(points, true, &mut features);
        Ok(Matrix::from_rows(self.dim(), features))
    }
}

impl PitchOptions {
    /// Fails if no features can be made with these.
    pub fn validate(&self) -> Result<()> {
        self.tracking.validate()?;
        self.processing.check()
    }

    /// The features of a whole utterance. `key` seeds their noise.
    pub fn compute(&self, samples: &[f32], sample_rate: u32, key: &[u8]) -> Result<Matrix> {
        ensure_finite(samples)?;
        let mut stream = PitchStream::new(self, Pace::OfOptions, sample_rate, key)?;
        let mut features = Vec::new();
        stream.push(samples, &mut features);
        stream.finish(&mut features);
        Ok(Matrix::from_rows(self.processing.dim(), features))
    }
}

fn ensure_finite(samples: &[f32]) -> Result<()> {
    ensure!(
        samples.iter().all(|sample| sample.is_finite()),
        "a sample is not a finite number"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use approx::assert_relative_eq;

    use super::*;

    const RATE: u32 = 8000;

    /// It rises from 100 Hz by 20 Hz a second.
    fn hertz_at(seconds: f64) -> f64 {
        100.0 + 20.0 * seconds
    }

    /// A voice of three harmonics, of which the second is the loudest.
    fn glide(seconds: u32) -> Vec<f32> {
        let mut phase = 0.0;
        let sample = |index: u32| {
            phase += TAU * hertz_at(f64::from(index) / f64::from(RATE)) / f64::from(RATE);
            (1000.0 * (phase.sin() + 1.5 * (2.0 * phase).sin() + (3.0 * phase).sin())) as f32
        };
        (0..seconds * RATE).map(sample).collect()
    }

    #[test]
    fn the_track_follows_a_glide() -> Result<()> {
        let track = TrackingOptions::default().track(&glide(7), RATE)?;
        assert_eq!(track.rows(), 698);
        for (frame, point) in track.each_row().enumerate().take(695) {
            let wanted = hertz_at(0.01 * frame as f64 + 0.0125);
            assert_relative_eq!(f64::from(point[1]), wanted, max_relative = 0.01);
            assert!(point[0] > 0.95, "frame {frame}");
        }
        Ok(())
    }

    #[test]
    fn the_pieces_of_a_stream_change_nothing() -> Result<()> {
        let mut samples = glide(3);
        samples[8000..12000].fill(0.0);
        let mut options = PitchOptions::default();
        options.tracking.recompute_frame = 50;
        options.tracking.max_frames_latency = 20;
        let in_pieces = |pace: Pace, piece_len: usize| -> Result<Vec<f32>> {
            let mut stream = PitchStream::new(&options, pace, RATE, b"key")?;
            let mut features = Vec::new();
            for piece in samples.chunks(piece_len) {
                stream.push(piece, &mut features);
            }
            stream.finish(&mut features);
            Ok(features)
        };
        for pace in [Pace::Live, Pace::OfOptions] {
            let wanted = in_pieces(pace, usize::MAX)?;
            assert_eq!(wanted.len(), 298 * 3);
            for piece_len in [7, 800, 4321] {
                assert_eq!(in_pieces(pace, piece_len)?, wanted);
            }
        }
        Ok(())
    }
}
