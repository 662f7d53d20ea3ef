//! The options of all families' compute tools, as one tree, and which of them each family has.

use crate::error::{Result, option_error};
use crate::file::{Family, ModelFile};
use crate::io::options::{changed_names, check_values, options};
use crate::ops::Precision;

options! {
    /// How to run a [`Model`](super::Model). Start from the default, since more options may come.
    ///
    /// Names and defaults are those of Kaldi's compute tools. Setting an option that the model's family lacks is an
    /// error, because passing over it would compute something other than was asked.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct ModelOptions {
        /// nnet3: give an output for every so many frames; chain models want 3.
        pub frame_subsampling_factor: usize = 1 => "N",
        /// nnet3: the node to read in place of `output`, which may be any inner layer.
        pub output_node: Option<String> = None => "NAME",
        /// The numbers to multiply with. int16, bf16 and int8 need the CPU, and f16 a GPU; they are faster and less exact.
        pub precision: Precision = Precision::F32 => "TYPE",
        /// nnet1: a network to run first.
        pub feature_transform: Option<ModelFile> = None => "FILE",
        /// nnet3: give one embedding for the utterance, as nnet3-xvector-compute does.
        pub xvector: bool = false,
    }
    including {
        /// What is done to the network's output.
        pub output: OutputOptions,
        /// How an utterance is padded and cut.
        pub chunking: ChunkOptions,
    }
}

options! {
    /// What is done to a network's output.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct OutputOptions {
        /// nnet1: leave out a final softmax.
        pub no_softmax: bool = false,
        /// nnet1, nnet2: take the logarithm of the output, which is kept above 1e-20.
        pub apply_log: bool = false,
        /// nnet1: a count for each class, whose log-frequency is subtracted from its output.
        pub class_frame_counts: Option<Vec<f64>> = None => "FILE",
        /// nnet1: the weight of those log-frequencies.
        pub prior_scale: f32 = 1.0,
        /// nnet1: a class that is rarer than this is switched off.
        pub prior_floor: f32 = 1e-10,
        /// nnet2: divide by the priors, and scale each frame to sum to 1 again.
        pub divide_by_priors: bool = false,
        /// nnet2, nnet3: subtract the logs of the acoustic model's priors, as decoders do. For nnet2 it implies the
        /// logarithm of the output.
        pub use_priors: bool = false,
        /// nnet3: multiply the output by this, after the priors.
        pub acoustic_scale: f32 = 1.0,
        /// nnet3: take the exponential of the output, last of all.
        pub apply_exp: bool = false,
    }
}

options! {
    /// How an utterance is padded, and cut into chunks that are computed apart.
    ///
    /// Chunks change the output only where the network has recurrence or pooling, or is given online i-vectors.
    /// Memory does not depend on them.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct ChunkOptions {
        /// nnet3: the length of the chunks that recurrence, pooling and online i-vectors see.
        pub frames_per_chunk: usize = 50 => "FRAMES",
        /// nnet3: more frames before each chunk, for recurrent models.
        pub extra_left_context: usize = 0 => "FRAMES",
        /// nnet3: more frames after each chunk, for recurrent models.
        pub extra_right_context: usize = 0 => "FRAMES",
        /// nnet3: the extra left context of the first chunk; by default that of the others.
        pub extra_left_context_initial: Option<usize> = None => "FRAMES",
        /// nnet3: the extra right context of the last chunk; by default that of the others.
        pub extra_right_context_final: Option<usize> = None => "FRAMES",
        /// nnet3: make all chunks equally long, as nnet3-compute-batch does.
        pub equal_chunks: bool = false,
        /// nnet3, with equal chunks: do not pad an utterance that is shorter than a chunk.
        pub ensure_exact_final_context: bool = false,
        /// x-vectors: average the embeddings of chunks this long. nnet2: cut as nnet-am-compute does, which changes
        /// only constant splice columns. By default the utterance is taken whole.
        pub chunk_size: Option<usize> = None => "FRAMES",
        /// x-vectors: the least length of a chunk, if there is one.
        pub min_chunk_size: Option<usize> = Some(100) => "FRAMES",
        /// nnet2: repeat the first and last frame, so that each frame has an output. x-vectors: pad a chunk that is
        /// too short in the same way, and do not drop it.
        pub pad_input: bool = true,
    }
}

/// Groups of options, by the names of their fields. The tools choose their flags from these too.
pub mod names {
    /// What `nnet-forward` does around its network.
    pub const NNET1: &[&str] = &[
        "feature_transform",
        "no_softmax",
        "apply_log",
        "class_frame_counts",
        "prior_scale",
        "prior_floor",
    ];
    pub const NNET2: &[&str] = &["apply_log", "pad_input", "divide_by_priors", "chunk_size"];
    /// What nnet3 computes, whether for each frame or as an embedding.
    pub const NNET3_OUTPUT: &[&str] = &["output_node", "use_priors", "acoustic_scale", "apply_exp"];
    /// How `nnet3-compute` cuts an utterance.
    pub const NNET3_CHUNKS: &[&str] = &[
        "frame_subsampling_factor",
        "frames_per_chunk",
        "extra_left_context",
        "extra_right_context",
        "extra_left_context_initial",
        "extra_right_context_final",
    ];
    /// How `nnet3-compute-batch` differs from that.
    pub const EQUAL_CHUNKS: &[&str] = &["equal_chunks", "ensure_exact_final_context"];
    /// How `nnet3-xvector-compute` cuts an utterance.
    pub const XVECTOR_CHUNKS: &[&str] = &["chunk_size", "min_chunk_size", "pad_input"];
    /// The options that every family accepts. `prior_scale` and `prior_floor` do nothing without
    /// `class_frame_counts`, so it is enough to refuse that one.
    pub const ANY_MODEL: &[&str] = &["precision", "prior_scale", "prior_floor"];
}

impl ModelOptions {
    /// Fails on an option that has been changed, but that a model of this family would ignore.
    pub(crate) fn check_for(&self, family: Family) -> Result<()> {
        use names::{EQUAL_CHUNKS, NNET1, NNET2, NNET3_CHUNKS, NNET3_OUTPUT, XVECTOR_CHUNKS};

        check_values(&mut self.clone())?;
        let subject = family.with_article();
        match family {
            Family::Gmm => self.allow_only(&[], subject),
            Family::Nnet1 => self.allow_only(&[NNET1], subject),
            Family::Nnet2 => self.allow_only(&[NNET2, &["use_priors"]], subject),
            Family::Nnet3 if self.xvector => self.allow_only(
                &[&["xvector"], NNET3_OUTPUT, XVECTOR_CHUNKS],
                "an embedding",
            ),
            Family::Nnet3 => {
                if let Some(name) = self.first_changed(|name| XVECTOR_CHUNKS.contains(&name)) {
                    return Err(option_error!("`{name}` needs `xvector`"));
                }
                if self.chunking.ensure_exact_final_context && !self.chunking.equal_chunks {
                    return Err(option_error!(
                        "`ensure_exact_final_context` needs `equal_chunks`"
                    ));
                }
                self.allow_only(&[NNET3_OUTPUT, NNET3_CHUNKS, EQUAL_CHUNKS], subject)
            }
        }
    }

    /// Fails if any option outside `groups` has been changed. The message says that it does not apply to `subject`.
    pub(crate) fn allow_only(&self, groups: &[&[&str]], subject: &str) -> Result<()> {
        let is_allowed = |name| {
            names::ANY_MODEL.contains(&name) || groups.iter().any(|group| group.contains(&name))
        };
        match self.first_changed(|name| !is_allowed(name)) {
            Some(name) => Err(option_error!("`{name}` does not apply to {subject}")),
            None => Ok(()),
        }
    }

    /// The first option that `is_wanted` picks, among those that do not have their default value.
    pub(crate) fn first_changed(
        &self,
        is_wanted: impl Fn(&'static str) -> bool,
    ) -> Option<&'static str> {
        changed_names(&mut self.clone())
            .into_iter()
            .find(|&name| is_wanted(name))
    }
}
