//! The options of Kaldi's and Vosk's decoders that do not change a model's scores, and the values that each takes.
//!
//! A recogniser applies those that it has. The rest tune what only those decoders have.
//!
//! Names are spelled as fields are, with `_` for `-`.

use crate::io::options::parse_bool;

/// The values that an option takes.
#[derive(Clone, Copy)]
pub enum ValueKind {
    Flag,
    Integer,
    Number,
    /// Phone numbers, such as `1:2:3`.
    Phones,
    File,
}

/// The options of each kind, separated by white space. A line holds those of one part of a decoder.
///
/// `decode_batch_sie` is Kaldi's own spelling.
const OPTIONS: [(ValueKind, &str); 5] = [
    (
        ValueKind::Flag,
        "determinize_lattice phone_determinize word_determinize minimize allow_partial
         do_endpointing online produce_time modify_ivector_config simulate_realtime_decoding
         debug_computation computation.debug ensure_exact_final_context
         optimization.optimize optimization.consolidate_model_update optimization.propagate_in_place
         optimization.backprop_in_place optimization.extend_matrices optimization.optimize_row_ops
         optimization.split_row_ops optimization.snip_row_ops optimization.convert_addition
         optimization.remove_assignments optimization.allow_left_merge optimization.allow_right_merge
         optimization.initialize_undefined optimization.move_sizing_commands optimization.allocate_from_other
         gpu_feature_extract reset_on_endpoint
         print_args help",
    ),
    (
        ValueKind::Integer,
        "max_active min_active prune_interval memory_pool_tokens_block_size memory_pool_links_block_size
         max_mem determinize_max_delay determinize_min_chunk_size determinize_max_active determinize_period
         num_threads num_threads_total num_threads_startup port_num read_timeout
         max_nnet_batch_size max_buffered_features feature_batch_size nnet_batch_size max_loglikes_copy
         decode_batch_sie minibatch_size edge_minibatch_size
         optimization.min_deriv_time optimization.max_deriv_time optimization.max_deriv_time_relative
         optimization.memory_compression_level
         max_batch_size num_channels cuda_worker_threads cuda_decoder_copy_threads
         ntokens_pre_allocated main_q_capacity aux_q_capacity
         verbose",
    ),
    (
        ValueKind::Number,
        "acoustic_scale beam lattice_beam beam_delta hash_ratio delta
         chunk_length samp_freq output_period partial_minibatch_factor
         ivector_silence_weighting.silence_weight ivector_silence_weighting.max_state_duration",
    ),
    (
        ValueKind::Phones,
        "endpoint.silence_phones ivector_silence_weighting.silence_phones",
    ),
    (ValueKind::File, "word_symbol_table"),
];

impl ValueKind {
    /// The kind of the option `name`, or `None` if no decoder has it.
    pub fn of_option(name: &str) -> Option<Self> {
        if let Some(rest) = name.strip_prefix("endpoint.rule") {
            return Self::of_endpoint_rule(rest);
        }
        for (kind, names) in OPTIONS {
            if names.split_whitespace().any(|known| known == name) {
                return Some(kind);
            }
        }
        None
    }

    /// Each of the five rules for ending an utterance has the same options. `name` is like `2.max_relative_cost`.
    fn of_endpoint_rule(name: &str) -> Option<Self> {
        let after_number = name.strip_prefix(['1', '2', '3', '4', '5'])?;
        match after_number {
            ".must_contain_nonsilence" => Some(Self::Flag),
            ".min_trailing_silence" | ".max_relative_cost" | ".min_utterance_length" => {
                Some(Self::Number)
            }
            _ => None,
        }
    }

    /// Whether an option of this kind may have `value`, which is `None` for a bare name.
    pub fn accepts(self, value: Option<&str>) -> bool {
        let Some(value) = value else {
            return matches!(self, Self::Flag);
        };
        let is_integer = |text: &str| text.parse::<i32>().is_ok();
        match self {
            Self::Flag => parse_bool(value).is_ok(),
            Self::Integer => is_integer(value),
            // An infinite beam or cost is meaningful.
            Self::Number => value.parse::<f32>().is_ok_and(|number| !number.is_nan()),
            Self::Phones => value.is_empty() || value.split([':', ',']).all(is_integer),
            // That would be the next option, after a line end was lost.
            Self::File => !(value.contains("--") && value.contains('=')),
        }
    }

    /// Words that complete "the option takes".
    pub fn description(self) -> &'static str {
        match self {
            Self::Flag => "true or false",
            Self::Integer => "a whole number",
            Self::Number => "a number",
            Self::Phones => "phone numbers between colons",
            Self::File => "the name of one file",
        }
    }
}
