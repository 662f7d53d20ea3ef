//! Says how well an alignment suits its audio: the fit of an utterance, and the GOP of each phone.
//!
//! A log-likelihood alone says little, since some frames suit no pdf and others suit many. Both
//! measures therefore compare the aligned sound with the best one for the same frames.

use super::acoustics::Scorer;
use super::timing::Timeline;
use crate::error::Result;
use crate::gop::{GopScorer, PhoneAverages};
use crate::interrupt::Interrupt;
use crate::lexicon::PhoneSet;
use crate::matrix::Matrix;
use crate::model::hmm::TransitionIds;
use crate::pipeline::{ScoreSink, Utterance};
use crate::tuning;

/// No posterior counts as less than this, so that its logarithm is finite.
const LEAST_POSTERIOR: f32 = 1e-20;

/// Finds the best score that any pdf gets at a frame.
///
/// A network computes all its scores anyway, so they are looked at on their way to the search. A
/// GMM computes only those that the search wants. It is therefore run again, on a sample of the
/// frames and of the pdfs.
pub struct Rivals {
    sampled_pdfs: Vec<u32>,
    /// For each frame that was looked at.
    best_scores: Vec<f32>,
}

impl Rivals {
    pub fn new(pdf_count: usize) -> Self {
        let step = pdf_count.div_ceil(tuning::FIT_PDFS).max(1);
        Self {
            sampled_pdfs: (0..pdf_count as u32).step_by(step).collect(),
            best_scores: Vec::new(),
        }
    }

    /// As [`Scorer::feed`].
    pub fn feed(
        &mut self,
        scorer: &Scorer,
        input: &Utterance,
        sink: &mut dyn ScoreSink,
        interrupt: &Interrupt,
    ) -> Result<()> {
        if matches!(scorer, Scorer::Gmm(_)) {
            return scorer.feed(input, sink, interrupt);
        }
        self.best_scores.clear();
        let best_scores = &mut self.best_scores;
        scorer.feed(input, &mut Watched { sink, best_scores }, interrupt)
    }

    /// The mean over frames of the `aligned` score less the best one. It follows [`feed`](Self::feed).
    pub fn fit(mut self, scorer: &Scorer, input: &Utterance, aligned: &[f32]) -> Result<f32> {
        let mut step = 1;
        if let Scorer::Gmm(gmm) = scorer {
            step = tuning::FIT_FRAME_STEP;
            let frames = input.features.each_row().step_by(step);
            let values = frames.flatten().copied().collect();
            gmm.feed(&Matrix::from_rows(input.features.cols(), values), &mut self)?;
        }
        let pairs = aligned.iter().step_by(step).zip(&self.best_scores);
        // The aligned pdf may be missing from the sample, and better than all of it.
        let shortfall = |(aligned, best): (&f32, &f32)| f64::from((aligned - best).min(0.0));
        Ok((pairs.map(shortfall).sum::<f64>() / self.best_scores.len() as f64) as f32)
    }
}

impl ScoreSink for Rivals {
    fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        Ok(&self.sampled_pdfs)
    }

    fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
        let sampled = self
            .sampled_pdfs
            .iter()
            .filter_map(|&pdf| scores.get(pdf as usize));
        self.best_scores.push(highest(sampled));
        Ok(())
    }
}

fn highest<'a>(scores: impl IntoIterator<Item = &'a f32>) -> f32 {
    scores
        .into_iter()
        .copied()
        .fold(f32::NEG_INFINITY, f32::max)
}

/// Notes the best score of each frame, and passes the frame on.
struct Watched<'a> {
    sink: &'a mut dyn ScoreSink,
    best_scores: &'a mut Vec<f32>,
}

impl ScoreSink for Watched<'_> {
    fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        self.sink.wanted_pdfs()
    }

    fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
        self.best_scores.push(highest(scores));
        self.sink.take_frame(scores)
    }
}

/// Gives phones their goodness of pronunciation, with all pdfs taken as equally likely beforehand.
pub struct PhoneScorer {
    gop: GopScorer,
    /// For each phone of the model, the first of those with the same bare name.
    pure_phones: rustc_hash::FxHashMap<u32, u32>,
    all_pdfs: Vec<u32>,
}

impl PhoneScorer {
    /// The phones in `non_speech` get no score.
    pub fn new(ids: &TransitionIds, phones: &PhoneSet, non_speech: &[u32]) -> Result<Self> {
        let pure_phone_of = |phone: u32| {
            let first_form = phones
                .name(phone)
                .and_then(|name| phones.forms(name).all().min());
            first_form.unwrap_or(phone)
        };
        let pure_phones = ids
            .iter()
            .map(|(_, id)| (id.phone, pure_phone_of(id.phone)));
        Ok(Self {
            gop: GopScorer::new(ids, |phone| Ok(pure_phone_of(phone)), non_speech)?,
            pure_phones: pure_phones.collect(),
            all_pdfs: (0..ids.pdfs() as u32).collect(),
        })
    }

    /// Scores the utterance again, with all pdfs, and fills the timeline's `gops`.
    pub fn score(
        &self,
        scorer: &Scorer,
        input: &Utterance,
        timeline: &mut Timeline,
        interrupt: &Interrupt,
    ) -> Result<()> {
        let mut sink = GopSink {
            scorer: self,
            timeline,
            frame: 0,
            phone: 0,
            averages: Vec::new(),
        };
        scorer.feed(input, &mut sink, interrupt)
    }
}

/// Follows a timeline frame by frame, and holds only the averages of the current phone.
struct GopSink<'a> {
    scorer: &'a PhoneScorer,
    timeline: &'a mut Timeline,
    frame: usize,
    /// The index in the timeline of the phone that has this frame.
    phone: usize,
    /// The average log-posterior of each pure phone, as far as this phone's frames have come.
    averages: Vec<f32>,
}

impl ScoreSink for GopSink<'_> {
    fn wanted_pdfs(&mut self) -> Result<&[u32]> {
        Ok(&self.scorer.all_pdfs)
    }

    fn take_frame(&mut self, scores: &[f32]) -> Result<()> {
        let Some(span) = self.timeline.phones.get(self.phone) else {
            return Ok(());
        };
        let pure_phone = self.scorer.pure_phones[&span.phone];
        let is_scored = !self.scorer.gop.is_skipped(pure_phone)?;
        if is_scored {
            let of_frame = self.scorer.gop.averages(&posteriors(scores), 0..1)?.0;
            self.averages.resize(of_frame.len(), 0.0);
            for (average, value) in self.averages.iter_mut().zip(of_frame) {
                *average += value / span.frames.len() as f32;
            }
        }

        self.frame += 1;
        if self.frame == span.frames.end {
            let averages = PhoneAverages(std::mem::take(&mut self.averages));
            self.timeline.gops[self.phone] = is_scored.then(|| averages.gop(pure_phone));
            self.phone += 1;
        }
        Ok(())
    }
}

/// The softmax of one frame's log-likelihoods, as a matrix of one row.
fn posteriors(scores: &[f32]) -> Matrix {
    let best = highest(scores);
    let mut values: Vec<f32> = scores.iter().map(|score| (score - best).exp()).collect();
    let total: f32 = values.iter().sum();
    for value in &mut values {
        *value = (*value / total).max(LEAST_POSTERIOR);
    }
    Matrix::from_row(values)
}
