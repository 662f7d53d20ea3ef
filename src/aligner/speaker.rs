//! Aligns the utterances of one speaker.
//!
//! The model learns about the speaker in one of two ways. A GMM subtracts the mean of all the
//! speaker's frames, and may then be adapted by fMLLR after a first pass. A network with i-vectors
//! carries them on from each utterance to the next.

use rayon::prelude::*;

use super::acoustics::{FirstPass, Scorer};
use super::graphs::{Script, TranscriptGraph};
use super::quality::Rivals;
use super::{Aligner, Alignment, Sound};
use crate::adaptation::{FmllrOptions, FmllrStats, GaussianPosteriors};
use crate::error::{Error, Result, error, option_error};
use crate::features::{CmvnStats, Normalizer, Projection};
use crate::io::Posteriors;
use crate::log::verbose;
use crate::matrix::Matrix;
use crate::pipeline::{Ivectors, Speaker, Utterance};
use crate::search::{self, Search};
use crate::tuning;

/// Nobody says more words than this in a second, so a failure then has a plain cause.
const IMPOSSIBLE_WORDS_PER_SECOND: f64 = 8.0;

/// An utterance of which all is done that does not depend on its speaker.
pub struct Prepared {
    sound: Sound,
    script: Script,
}

impl Prepared {
    pub fn unknown_words(&self) -> &[String] {
        &self.script.unknown_words
    }
}

/// What is done to a speaker's features, beside the model's own transforms.
#[derive(Default)]
struct Adaptation {
    /// It comes before them.
    normalizer: Option<Normalizer>,
    /// It comes after them.
    fmllr: Option<Projection>,
}

impl Aligner {
    pub(crate) fn prepare(&self, sound: Sound, text: &str) -> Result<Prepared> {
        let script = self.shared.graphs.script(text)?;
        Ok(Prepared { sound, script })
    }

    /// Aligns a speaker's utterances in parallel, and so belongs inside
    /// [`on_workers`](Self::on_workers).
    ///
    /// `finish` gets the index and the outcome of each utterance as soon as that is known. An
    /// utterance that could not be prepared keeps its error.
    pub(crate) fn align_prepared<T: Send>(
        &self,
        utterances: Vec<Result<Prepared>>,
        finish: impl Fn(usize, Result<Alignment>) -> T + Sync,
    ) -> Vec<T> {
        let adaptation = self.adapt_to(&Vec::from_iter(utterances.iter().flatten()));
        let online = self.shared.acoustics.online.as_ref();
        let online = online.map(|folder| folder.with_interrupt(self.interrupt.clone()));
        let mut speaker = Speaker::default();

        let mut results: Vec<Option<T>> = utterances.iter().map(|_| None).collect();
        // I-vectors must be made in order. The other threads align an utterance once it has them.
        rayon::scope_fifo(|scope| {
            for (index, (prepared, result)) in utterances.into_iter().zip(&mut results).enumerate()
            {
                let ready = prepared.and_then(|Prepared { sound, script }| {
                    let input = match &online {
                        Some(folder) => folder.adapt(sound.features, &mut speaker)?,
                        None => Utterance::new(sound.features, Ivectors::None),
                    };
                    Ok(Ready {
                        input,
                        duration: sound.duration,
                        script,
                    })
                });
                let adaptation = &adaptation;
                let finish = &finish;
                scope.spawn_fifo(move |_| {
                    let outcome = ready.and_then(|ready| match adaptation {
                        Ok(adaptation) => self.last_pass(ready, adaptation),
                        Err(error) => Err(error!("{error}").of_kind(error.kind())),
                    });
                    *result = Some(finish(index, outcome));
                });
            }
        });
        results.into_iter().flatten().collect()
    }

    fn adapt_to(&self, utterances: &[&Prepared]) -> Result<Adaptation> {
        let acoustics = &self.shared.acoustics;
        let mut adaptation = Adaptation::default();
        if let Some(options) = &acoustics.transforms.cmvn {
            let mut stats = CmvnStats::new(self.columns().total(), true);
            for utterance in utterances {
                stats.add(1.0, &CmvnStats::of(&utterance.sound.features, None));
            }
            if stats.count > 0.0 {
                let normalizer = stats.normalizer(options.norm_vars, &options.skipped()?)?;
                adaptation.normalizer = Some(normalizer);
            }
        }
        if let Some(first_pass) = &acoustics.first_pass {
            adaptation.fmllr = self.estimate_fmllr(utterances, first_pass, &adaptation)?;
        }
        Ok(adaptation)
    }

    /// Makes the first pass, and returns the transform unless there is too little speech for one.
    ///
    /// The statistics are summed in groups that do not depend on the number of threads, so neither
    /// does their rounding.
    fn estimate_fmllr(
        &self,
        utterances: &[&Prepared],
        first_pass: &FirstPass,
        adaptation: &Adaptation,
    ) -> Result<Option<Projection>> {
        let dim = first_pass.adapted.dim();
        let stats_of_group = |group: &[&Prepared]| {
            let mut stats = FmllrStats::new(dim)?;
            for utterance in group {
                // An utterance that fails here gets its own error from the last pass.
                if let Err(error) =
                    self.add_first_pass(utterance, first_pass, adaptation, &mut stats)
                {
                    verbose!("The first pass leaves out an utterance: {error}");
                }
            }
            Ok(stats)
        };
        let group_len = utterances.len().div_ceil(tuning::FMLLR_GROUPS).max(1);
        let groups = utterances.par_chunks(group_len).with_max_len(1);
        let mut total = FmllrStats::new(dim)?;
        for stats in groups.map(stats_of_group).collect::<Result<Vec<_>>>()? {
            total.merge(&stats);
        }

        let fmllr = total.estimate(&FmllrOptions::default());
        match fmllr.refusal {
            Some(_) => Ok(None),
            None => Projection::transform(&fmllr.transform, dim).map(Some),
        }
    }

    fn add_first_pass(
        &self,
        utterance: &Prepared,
        first_pass: &FirstPass,
        adaptation: &Adaptation,
        stats: &mut FmllrStats,
    ) -> Result<()> {
        let acoustics = &self.shared.acoustics;
        let Prepared { sound, script } = utterance;
        let features = self.transform(sound.features.clone(), adaptation)?;
        let input = Utterance::new(features, Ivectors::None);
        let feed = |search: &mut Search| first_pass.scorer.feed(&input, search, &self.interrupt);
        let found = self.search(script, feed)?;
        let found = found.ok_or_else(|| no_path(script.words.len(), sound.duration))?;

        let ids = found.path.alignment.iter().map(|&id| id as i32);
        let aligned = Posteriors::of_alignment(ids);
        let speech = acoustics.non_speech.apply(&acoustics.ids, &aligned)?;
        let by_gaussian = GaussianPosteriors::compute(
            &first_pass.unadapted,
            &acoustics.ids,
            &input.features,
            &speech,
        )?;
        stats.add(
            &first_pass.adapted,
            &input.features,
            &by_gaussian.posteriors,
        )
    }

    fn last_pass(&self, ready: Ready, adaptation: &Adaptation) -> Result<Alignment> {
        let Ready {
            mut input,
            duration,
            script,
        } = ready;
        if script.words.is_empty() {
            return Ok(Alignment {
                duration,
                unknown_words: script.unknown_words,
                ..Alignment::default()
            });
        }
        let acoustics = &self.shared.acoustics;
        input.features = self.transform(input.features, adaptation)?;
        let align_with =
            |scorer: &Scorer, input: &Utterance| self.align_with(scorer, input, &script, duration);
        let mut alignment = match &adaptation.fmllr {
            Some(fmllr) if input.features.rows() > 0 => {
                let adapted = Utterance::new(fmllr.of(&input.features)?, Ivectors::None);
                align_with(&acoustics.scorer, &adapted)?
            }
            _ => align_with(&acoustics.scorer, &input)?,
        };
        // The adapted model is sharper, and can lose a path that the first pass has found.
        if alignment.is_none()
            && let Some(first_pass) = &acoustics.first_pass
        {
            alignment = align_with(&first_pass.scorer, &input)?;
        }
        alignment.ok_or_else(|| no_path(script.words.len(), duration))
    }

    /// `None` if no path reaches the end of the transcript.
    fn align_with(
        &self,
        scorer: &Scorer,
        input: &Utterance,
        script: &Script,
        duration: f64,
    ) -> Result<Option<Alignment>> {
        let acoustics = &self.shared.acoustics;
        let mut rivals = Rivals::new(acoustics.ids.pdfs());
        let feed = |search: &mut Search| rivals.feed(scorer, input, search, &self.interrupt);
        let Some(found) = self.search(script, feed)? else {
            return Ok(None);
        };

        let mut timeline = self.timeline(script, &found.path)?;
        if let Some(gop) = &self.shared.gop {
            gop.score(scorer, input, &mut timeline, &self.interrupt)?;
        }
        let total: f64 = found.frame_scores.iter().copied().map(f64::from).sum();
        Ok(Some(Alignment {
            words: self.timed_words(timeline, script, duration),
            duration,
            fit: rivals.fit(scorer, input, &found.frame_scores)?,
            log_likelihood: (total / found.frame_scores.len() as f64) as f32,
            unknown_words: script.unknown_words.clone(),
            transition_ids: found.path.alignment,
        }))
    }

    /// From an utterance's features to the model's input, apart from any fMLLR.
    fn transform(&self, mut features: Matrix, adaptation: &Adaptation) -> Result<Matrix> {
        if features.rows() == 0 {
            return Ok(features);
        }
        if let Some(normalizer) = &adaptation.normalizer {
            normalizer.apply(features.as_mut_slice());
        }
        if let Some(neighbours) = &self.shared.acoustics.transforms.neighbours {
            features = neighbours.apply_in_windows(&features)?;
        }
        Ok(features)
    }

    /// The best path through a transcript, if any reaches its end. `feed` gives a search all the
    /// utterance's scores.
    fn search(
        &self,
        script: &Script,
        feed: impl FnMut(&mut Search) -> Result<()>,
    ) -> Result<Option<search::Alignment>> {
        let search = &self.shared.search;
        let attempt = match &script.graph {
            TranscriptGraph::Compiled { fst, .. } => search.align(fst, feed)?,
            TranscriptGraph::Composed { graph, .. } => {
                search.align_over(|| graph.composition(), feed)?
            }
        };
        Ok(attempt
            .alignment
            .filter(|found| !found.frame_scores.is_empty()))
    }
}

/// An utterance with its i-vectors.
struct Ready {
    input: Utterance,
    duration: f64,
    script: Script,
}

/// The error for a search that did not reach the end of its transcript.
fn no_path(words: usize, duration: f64) -> Error {
    if words as f64 > IMPOSSIBLE_WORDS_PER_SECOND * duration {
        return error!(
            "the transcript is too long for its audio: {words} words in {duration:.2} s"
        );
    }
    option_error!(
        "no alignment of the {words} words with the {duration:.2} s of audio reaches the end of \
         the transcript; if the transcript is right, try a wider `retry_beam`"
    )
}
