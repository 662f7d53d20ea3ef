//! Which frames of the best path are silence, and how little they count in the i-vector.

use crate::features::FrameWeights;
use crate::io::options::{Field, Options};
use crate::model::hmm::TransitionIds;
use crate::pipeline::OnlineStream;
use crate::search::Search;

/// As in Kaldi, a change in the best path corrects the weights of this many outputs.
const REVISED_OUTPUTS: usize = 100;

/// For each transition-id, whether its phone is silence.
#[derive(Clone)]
pub struct Silence(Vec<bool>);

impl Silence {
    pub fn new(ids: &TransitionIds, silence_phones: &[u32]) -> Self {
        let is_silence = ids.iter().map(|(_, id)| silence_phones.contains(&id.phone));
        // There is no transition-id 0.
        Self(std::iter::once(false).chain(is_silence).collect())
    }

    pub fn has(&self, id: u32) -> bool {
        self.0.get(id as usize) == Some(&true)
    }
}

/// Kaldi's `--ivector-silence-weighting.*` options.
#[derive(Clone, Debug)]
pub struct SilenceWeighting {
    pub silence_phones: Vec<u32>,
    pub silence_weight: f32,
    pub max_state_duration: f32,
}

impl Default for SilenceWeighting {
    fn default() -> Self {
        Self {
            silence_phones: Vec::new(),
            silence_weight: 1.0,
            max_state_duration: -1.0,
        }
    }
}

// Written out, since the names of the options have a dot.
impl Options for SilenceWeighting {
    fn fields(&mut self) -> Vec<Field<'_>> {
        vec![
            Field {
                name: "ivector_silence_weighting.silence_phones",
                help: &["The phones that count less in the i-vector, such as 1:2:3."],
                placeholder: Some("PHONES"),
                value: &mut self.silence_phones,
            },
            Field {
                name: "ivector_silence_weighting.silence_weight",
                help: &["What one of their frames counts for."],
                placeholder: Some("WEIGHT"),
                value: &mut self.silence_weight,
            },
            Field {
                name: "ivector_silence_weighting.max_state_duration",
                help: &["If positive, this many repeats of one transition count as silence too."],
                placeholder: Some("FRAMES"),
                value: &mut self.max_state_duration,
            },
        ]
    }
}

/// Turns a search's best path into the weights of frames.
pub struct SilenceWeigher {
    silence: Silence,
    silence_weight: f32,
    /// A run of one transition-id that is this long counts as silence.
    shortest_stuck_run: usize,
    /// The frames from one output to the next.
    subsampling: usize,
}

impl SilenceWeigher {
    /// `None` if the options give all frames the same weight.
    pub fn new(
        options: &SilenceWeighting,
        ids: &TransitionIds,
        subsampling: usize,
    ) -> Option<Self> {
        if options.silence_phones.is_empty() || options.silence_weight == 1.0 {
            return None;
        }
        Some(Self {
            silence: Silence::new(ids, &options.silence_phones),
            silence_weight: options.silence_weight,
            shortest_stuck_run: match options.max_state_duration as usize {
                0 => usize::MAX,
                frames => frames,
            },
            subsampling,
        })
    }

    /// How far back in the stream [`reweigh`](Self::reweigh) reaches.
    pub fn revisable_frames(&self) -> usize {
        (REVISED_OUTPUTS + 1) * self.subsampling
    }

    /// Brings the weights of a stream up to date with its search, which began at `first_output`.
    pub fn reweigh(&self, stream: &mut OnlineStream, search: &Search, first_output: usize) {
        if let Some(frames) = stream.ivector_frames() {
            let next_output = frames.div_ceil(self.subsampling);
            stream.reweigh(&self.weights(search, first_output, next_output));
        }
    }

    /// The weights from a little before `next_output` on. Frames that the search has yet to see are
    /// taken to be like its newest, and like silence at first.
    pub fn weights(
        &self,
        search: &Search,
        first_output: usize,
        next_output: usize,
    ) -> FrameWeights {
        let end = first_output + search.frames();
        let wanted_start = next_output.saturating_sub(REVISED_OUTPUTS);
        let count = end.saturating_sub(wanted_start).max(1);
        let mut ids: Vec<u32> = search.best_alignment_backwards().take(count).collect();
        ids.reverse();

        let mut decided = Vec::new();
        for run in ids.chunk_by(|a, b| a == b) {
            let is_speech = !self.silence.has(run[0]) && run.len() < self.shortest_stuck_run;
            let weight = if is_speech { 1.0 } else { self.silence_weight };
            decided.extend(std::iter::repeat_n(weight, run.len() * self.subsampling));
        }
        FrameWeights {
            first_frame: (end - ids.len()) * self.subsampling,
            undecided: decided.last().copied().unwrap_or(self.silence_weight),
            decided,
        }
    }
}
