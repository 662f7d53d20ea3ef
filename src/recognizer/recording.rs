//! Recognises a whole recording, with the network beside the search.
//!
//! The audio is taken in steps of a few seconds. The search works on one step while the network
//! computes the next, so what it finds to be silence reaches the i-vector one step late:
//!
//! ```text
//! network    step 0    step 1    step 2               step 3
//!                                (weights of step 0)  (weights of step 1)
//! search               step 0    step 1               step 2               step 3
//! ```
//!
//! One thread keeps the same order, so the words do not depend on the number of threads.

use std::panic::resume_unwind;
use std::thread;

use super::utterance::{CurrentUtterance, Setup};
use super::{EndpointRule, Endpointer, Recognition};
use crate::error::{Result, error};
use crate::features::FrameWeights;
use crate::pipeline::{OnlineStream, Speaker};
use crate::tuning;

/// How often the search is tested for an endpoint.
const ENDPOINT_PERIOD_SECONDS: f64 = 0.1;
/// An utterance that is too long waits for a pause of this length, so that no word is cut in two.
const SHORTEST_PAUSE_SECONDS: f32 = 0.15;
/// But it ends all the same when it is this many times too long.
const MAX_OVERRUN_FACTOR: f32 = 3.0;

type Each<'a> = &'a mut dyn FnMut(Recognition) -> Result<()>;

pub struct Recording<'a> {
    stream: OnlineStream,
    /// The samples of a step that is not complete yet.
    pending: Vec<f32>,
    /// The scores of the latest step.
    unsearched: Vec<f32>,
    searcher: Searcher<'a>,
}

impl<'a> Recording<'a> {
    pub fn new(setup: &'a Setup, each: Each<'a>) -> Result<Self> {
        let model = &setup.model;
        // A frame's weight is known two steps after the frame, and is then revised like any other.
        let late_frames = 3 * tuning::RECORDING_STEP_FRAMES;
        let weigher = model.decoding.weigher.as_ref();
        let revisable_frames =
            weigher.map_or(0, |weigher| weigher.revisable_frames() + late_frames);
        let speaker = Speaker::default();
        let mut stream =
            (model.acoustics).stream(setup.sample_rate, b"", revisable_frames, speaker)?;
        stream.judge_level_at_end();
        Ok(Self {
            stream,
            pending: Vec::new(),
            unsearched: Vec::new(),
            searcher: Searcher {
                setup,
                endpointer: waiting_for_pauses(&setup.endpointer),
                utterance: CurrentUtterance::new(setup)?,
                each,
                feedback: Feedback::default(),
                has_found_speech: false,
            },
        })
    }

    pub fn push(&mut self, mut samples: &[f32]) -> Result<()> {
        let setup = self.searcher.setup;
        let frame_seconds = setup.model.acoustics.features.frame_seconds();
        let step_len = setup.samples_in(tuning::RECORDING_STEP_FRAMES as f64 * frame_seconds);
        while let Some((head, rest)) = samples.split_at_checked(step_len - self.pending.len()) {
            self.pending.extend(head);
            self.step()?;
            samples = rest;
        }
        self.pending.extend(samples);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        // Nothing is left to run beside this search, so the last step may as well have its weights.
        self.searcher.search(&self.unsearched)?;
        self.searcher.give_feedback(&mut self.stream);
        self.searcher.utterance.hear(&self.pending, true)?;
        let mut scores = Vec::new();
        self.stream
            .finish(&self.pending, &mut gather(&mut scores))?;
        self.searcher.search(&scores)?;
        self.searcher.end_utterance()
    }

    /// Computes the pending samples, and searches the step before them.
    fn step(&mut self) -> Result<()> {
        let model = &self.searcher.setup.model;
        model.interrupt.check()?;
        self.searcher.give_feedback(&mut self.stream);
        self.searcher.utterance.hear(&self.pending, false)?;

        let mut scores = Vec::with_capacity(self.unsearched.len());
        let mut compute = || self.stream.step(&self.pending, &mut gather(&mut scores));
        if model.has_second_thread && !self.unsearched.is_empty() {
            thread::scope(|scope| {
                let network = thread::Builder::new()
                    .spawn_scoped(scope, compute)
                    .map_err(|cause| error!("cannot start a thread: {cause}"))?;
                let searched = self.searcher.search(&self.unsearched);
                let computed = network.join().unwrap_or_else(|panic| resume_unwind(panic));
                searched.and(computed)
            })?;
        } else {
            self.searcher.search(&self.unsearched)?;
            compute()?;
        }
        self.unsearched = scores;
        self.pending.clear();
        Ok(())
    }
}

fn gather(scores: &mut Vec<f32>) -> impl FnMut(&[f32]) -> Result<()> {
    |row| {
        scores.extend_from_slice(row);
        Ok(())
    }
}

/// The same rules, but one that only bounds an utterance's length waits for a short pause.
fn waiting_for_pauses(endpointer: &Endpointer) -> Endpointer {
    let mut patient = endpointer.clone();
    let mut last_resorts = Vec::new();
    for rule in &mut patient.rules {
        if rule.min_utterance_length > 0.0 && rule.min_trailing_silence < SHORTEST_PAUSE_SECONDS {
            last_resorts.push(EndpointRule {
                min_utterance_length: MAX_OVERRUN_FACTOR * rule.min_utterance_length,
                ..rule.clone()
            });
            rule.min_trailing_silence = SHORTEST_PAUSE_SECONDS;
        }
    }
    patient.rules.extend(last_resorts);
    patient
}

/// What the search has found since the i-vector was last told.
#[derive(Default)]
struct Feedback {
    /// Oldest first.
    weights: Vec<FrameWeights>,
    has_ended_utterance: bool,
}

/// The half of the work that stays on the caller's thread.
struct Searcher<'a> {
    setup: &'a Setup,
    endpointer: Endpointer,
    utterance: CurrentUtterance,
    each: Each<'a>,
    feedback: Feedback,
    has_found_speech: bool,
}

impl Searcher<'_> {
    /// Searches one step's scores, and hands on the utterances that end in them.
    fn search(&mut self, scores: &[f32]) -> Result<()> {
        let acoustics = &self.setup.model.acoustics;
        let period = (ENDPOINT_PERIOD_SECONDS / acoustics.output_seconds()).max(1.0) as usize;
        let step_start = self.utterance.next_output();
        for row in scores.chunks_exact(acoustics.network.model().output_dim()) {
            self.utterance.advance(self.setup, row)?;
            let search = &self.utterance.search;
            if search.frames().is_multiple_of(period) && self.endpointer.detects(search) {
                self.note_weights(step_start);
                self.end_utterance()?;
            }
        }
        self.note_weights(step_start);
        Ok(())
    }

    fn end_utterance(&mut self) -> Result<()> {
        // A graph that has no empty sentence would have to find some word in a pause.
        let mut recognition = None;
        if self.has_speech() {
            recognition = self.utterance.recognition(self.setup)?;
        }
        self.utterance.begin_next()?;
        self.feedback.has_ended_utterance = true;
        match recognition {
            Some(recognition) if !recognition.words.is_empty() => (self.each)(recognition),
            _ => Ok(()),
        }
    }

    fn has_speech(&self) -> bool {
        let mut alignment = self.utterance.search.best_alignment_backwards();
        alignment.any(|id| !self.endpointer.silence.has(id))
    }

    /// Keeps the weights of the best path, from a little before `step_start` on.
    fn note_weights(&mut self, step_start: usize) {
        let Some(weigher) = &self.setup.model.decoding.weigher else {
            return;
        };
        let utterance = &self.utterance;
        let mut weights = weigher.weights(&utterance.search, utterance.first_output, step_start);
        self.has_found_speech |= weights.decided.contains(&1.0);
        // Seconds of audio have not been searched yet, and may be all silence. They count only as
        // long as nothing better is known of the speaker.
        weights.undecided = if self.has_found_speech { 0.0 } else { 1.0 };
        self.feedback.weights.push(weights);
    }

    fn give_feedback(&mut self, stream: &mut OnlineStream) {
        let feedback = std::mem::take(&mut self.feedback);
        // Kaldi's decoders fade the past between a speaker's utterances too.
        if feedback.has_ended_utterance {
            stream.fade_past();
        }
        for weights in &feedback.weights {
            stream.reweigh(weights);
        }
    }
}
