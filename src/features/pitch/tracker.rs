//! Follows the pitch of one utterance, as its audio arrives.
//!
//! The track is the best path so far, so new audio can revise it. A frame is *open* while that can
//! happen, and is closed once the paths to all of the newest candidates agree on it.

use std::collections::VecDeque;

use super::TrackingOptions;
use super::lags::Lags;
use super::signal::Signal;
use super::viterbi::Viterbi;
use crate::cpu::Isa;
use crate::error::Result;
use crate::tuning;

/// As in Kaldi, a change of loudness by less than this share is not worth tracking again.
const NOTABLE_CHANGE: f64 = 0.01;

/// The frames in a step of a live stream, as in Kaldi's online recipes.
const LIVE_STEP_FRAMES: usize = 10;

/// When frames are tracked, and when they are used.
///
/// Audio is tracked in *steps*. As in Kaldi, a frame's loudness is judged against all audio up to
/// the end of its step. Steps count from the start, so the caller's pieces change nothing.
#[derive(Clone, Copy)]
pub enum Pace {
    /// The steps are short, and each frame is used as soon as it is known.
    Live,
    /// As `frames_per_chunk` and `simulate_first_pass_online` say. By default there is one step.
    OfOptions,
}

/// What `compute-kaldi-pitch-feats` writes for a frame.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct TrackPoint {
    pub nccf: f32,
    pub hertz: f32,
}

struct OpenFrame {
    /// For each candidate, the one before it on its best path.
    predecessors: Vec<u16>,
    /// At the measured lags, without ballast.
    nccf: Vec<f32>,
    /// The candidate on the track.
    chosen: Option<usize>,
}

/// One of the first frames, which may be tracked again when more is known of the loudness.
struct EarlyFrame {
    /// At the measured lags, with the ballast of `variance`.
    nccf: Vec<f32>,
    variance: f64,
    mean_energy_product: f64,
}

pub struct Tracker {
    isa: Isa,
    options: TrackingOptions,
    /// The samples of a step, and those that the current one still lacks.
    step_len: usize,
    left_in_step: usize,
    /// Whether frames are used before the audio has ended.
    is_used_early: bool,
    lags: Lags,
    signal: Signal,
    viterbi: Viterbi,
    /// The newest frames.
    open: VecDeque<OpenFrame>,
    /// All frames so far, or none once they can no longer be tracked again.
    early: Vec<EarlyFrame>,
    /// The track from frame `forgotten` on.
    track: Vec<TrackPoint>,
    forgotten: usize,
}

impl Tracker {
    pub fn new(options: &TrackingOptions, pace: Pace, sample_rate: u32) -> Result<Self> {
        options.check()?;
        let isa = Isa::chosen()?;
        let lags = Lags::new(options)?;
        let log_step = f64::from(options.delta_pitch).ln_1p();
        let jump_cost = f64::from(options.penalty_factor) * log_step * log_step;
        let (step_frames, is_used_early) = match pace {
            Pace::Live => (LIVE_STEP_FRAMES, true),
            Pace::OfOptions => (options.frames_per_chunk, options.simulate_first_pass_online),
        };
        let step_seconds = step_frames as f64 * f64::from(options.frame_shift) / 1000.0;
        let step_len = match step_frames {
            0 => usize::MAX,
            _ => ((step_seconds * f64::from(sample_rate)).round() as usize).max(1),
        };
        Ok(Self {
            isa,
            step_len,
            left_in_step: step_len,
            is_used_early,
            options: options.clone(),
            signal: Signal::new(isa, options, sample_rate)?,
            viterbi: Viterbi::new(lags.candidates(), jump_cost),
            lags,
            open: VecDeque::new(),
            early: Vec::new(),
            track: Vec::new(),
            forgotten: 0,
        })
    }

    /// Takes more samples. If frames are used early, `use_frames` is called after each step but the
    /// utterance's last. So a step ends only when a sample of the next has come.
    pub fn push(&mut self, mut samples: &[f32], mut use_frames: impl FnMut(&mut Self)) {
        while samples.len() > self.left_in_step {
            let (rest_of_step, later) = samples.split_at(self.left_in_step);
            self.signal.push(rest_of_step);
            self.track_new_frames();
            if self.is_used_early {
                use_frames(self);
            }
            self.left_in_step = self.step_len;
            samples = later;
        }
        self.signal.push(samples);
        self.left_in_step -= samples.len();
    }

    pub fn finish(&mut self) {
        self.track_new_frames();
        self.signal.finish();
        self.track_new_frames();
        self.track_early_frames_again();
        self.trace_back();
    }

    /// The number of frames that may be used, which leaves out those that `max_frames_latency` holds back.
    fn frames_ready(&self) -> usize {
        if self.signal.has_ended() || self.options.max_frames_latency == 0 {
            return self.frames();
        }
        self.frames() - self.latency().min(self.options.max_frames_latency)
    }

    /// The ready frames from `first` on.
    pub fn track_from(&self, first: usize) -> &[TrackPoint] {
        let end = self.frames_ready().max(first);
        &self.track[first - self.forgotten..end - self.forgotten]
    }

    /// Promises that no frame before this one will be asked for.
    pub fn forget_before(&mut self, frame: usize) {
        let first_kept = frame.min(self.frames() - self.open.len());
        self.track.drain(..first_kept - self.forgotten);
        self.forgotten = first_kept;
    }

    fn frames(&self) -> usize {
        self.forgotten + self.track.len()
    }

    fn track_new_frames(&mut self) {
        for frame in self.frames()..self.signal.frames(&self.lags) {
            self.add_frame(frame);
            if frame + 1 == self.options.recompute_frame {
                self.track_early_frames_again();
            }
            if self.early.is_empty() && frame % tuning::PITCH_FRAMES_BETWEEN_CLOSINGS == 0 {
                self.close_frames();
            }
        }
        self.trace_back();
        self.signal.drop_before(&self.lags, self.frames());
    }

    fn add_frame(&mut self, frame: usize) {
        let mut heard = self.signal.len();
        if self.options.nccf_ballast_online {
            heard = self.signal.end_of(&self.lags, frame);
        }
        let variance = self.signal.variance_before(heard);
        let mut span = self.signal.span(&self.lags, frame);
        let correlations = self.lags.correlate(self.isa, &mut span);
        let nccf = correlations.nccf(self.ballast(variance));

        self.open.push_back(OpenFrame {
            predecessors: self.viterbi.advance(self.candidate_costs(&nccf)),
            nccf: correlations.nccf(0.0),
            chosen: None,
        });
        self.track.push(TrackPoint::default());
        if frame < self.options.recompute_frame && !self.options.nccf_ballast_online {
            self.early.push(EarlyFrame {
                nccf,
                variance,
                mean_energy_product: correlations.mean_energy_product(),
            });
        }
    }

    fn ballast(&self, variance: f64) -> f64 {
        let frame_energy = variance * self.lags.frame_len as f64;
        frame_energy * frame_energy * f64::from(self.options.nccf_ballast)
    }

    fn candidate_costs(&self, nccf: &[f32]) -> Vec<f32> {
        let cost = |candidate| {
            let preference = 1.0 - self.options.soft_min_f0 * self.lags.seconds(candidate);
            1.0 - preference * self.lags.interpolate(nccf, candidate)
        };
        (0..self.lags.candidates()).map(cost).collect()
    }

    /// The first frames were judged against the little audio that had come by then.
    fn track_early_frames_again(&mut self) {
        let early = std::mem::take(&mut self.early);
        if early.is_empty() {
            return;
        }
        let variance = self.signal.variance_before(self.signal.len());
        let is_near = |frame: &EarlyFrame| {
            (frame.variance - variance).abs() <= NOTABLE_CHANGE * (frame.variance + variance)
        };
        if early.iter().all(is_near) {
            return;
        }
        self.viterbi.restart();
        for (index, mut frame) in early.into_iter().enumerate() {
            let old_norm = self.ballast(frame.variance) + frame.mean_energy_product;
            let new_norm = self.ballast(variance) + frame.mean_energy_product;
            if new_norm > 0.0 {
                let scale = (old_norm / new_norm).sqrt() as f32;
                frame.nccf.iter_mut().for_each(|nccf| *nccf *= scale);
            }
            let costs = self.candidate_costs(&frame.nccf);
            self.open[index].predecessors = self.viterbi.advance(costs);
            self.open[index].chosen = None;
        }
    }

    /// Makes the track the best path. It goes back only to where that meets the earlier track.
    fn trace_back(&mut self) {
        let mut candidate = self.viterbi.best();
        for (frame, point) in self.open.iter_mut().rev().zip(self.track.iter_mut().rev()) {
            if frame.chosen == Some(candidate) {
                break;
            }
            frame.chosen = Some(candidate);
            point.nccf = self.lags.interpolate(&frame.nccf, candidate);
            point.hertz = 1.0 / self.lags.seconds(candidate);
            candidate = frame.predecessors[candidate].into();
        }
    }

    /// The number of newest frames on whose predecessors the paths do not agree. Paths never cross,
    /// so it is enough to follow the highest and the lowest.
    fn latency(&self) -> usize {
        let mut highest = 0;
        let mut lowest = self.lags.candidates() - 1;
        for (age, frame) in self.open.iter().rev().enumerate() {
            highest = frame.predecessors[highest].into();
            lowest = frame.predecessors[lowest].into();
            if highest == lowest {
                return age;
            }
        }
        self.open.len()
    }

    fn close_frames(&mut self) {
        self.trace_back();
        let still_open = (self.latency() + 1).min(tuning::MAX_OPEN_PITCH_FRAMES);
        self.open
            .drain(..self.open.len().saturating_sub(still_open));
    }
}
