//! What a program sees of the file: its inputs, its outputs and its metadata.

use super::draft::Value;
use super::pace::Pace;
use super::proto::{Dimension, Element, Property, ValueInfo};
use super::signal::Signal;
use super::stream::Progress;
use super::{COLUMN_AXIS, Exporter, Rows, TIME_AXIS};
use crate::error::Result;
use crate::features::MelSteps;
use crate::graph::{Expr, Framing, Graph};
use crate::io::options::options;
use crate::pipeline::Cutter;

options! {
    /// The inputs and outputs of an ONNX file. By default it takes the features of whole utterances, which are
    /// equally long. The options may be combined. Start from the default, since more may come.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct OnnxOptions {
        /// Add the input `lengths`, so that each utterance of a padded batch gets the result that it would alone.
        pub lengths: bool = false,
        /// Take an utterance a chunk at a time, with the rows that were cached from earlier chunks.
        pub streaming: bool = false,
        /// Take samples, and make the model folder's filter banks or MFCCs from them.
        pub from_audio: bool = false,
    }
}

/// What has been declared so far.
#[derive(Default)]
pub struct Interface {
    pub inputs: Vec<ValueInfo>,
    pub outputs: Vec<ValueInfo>,
    pub metadata: Vec<Property>,
    /// In a stream, the frames or samples that it has taken once the call is over.
    next_position: Option<Value>,
}

impl Interface {
    /// Begins with the sizes and settings that every file states.
    pub fn new(graph: &Graph, cutter: &Cutter) -> Result<Self> {
        let context = cutter.context(graph);
        let framing = match cutter.framing() {
            Framing::Frames { stride, .. } => Property::new("frame_subsampling_factor", stride),
            Framing::Embedding { min_frames } => Property::new("min_chunk_size", min_frames),
        };
        let metadata = vec![
            Property::new("input_dim", cutter.input_dim),
            Property::new("ivector_dim", cutter.ivector_dim),
            Property::new("output_dim", graph.output_dim()),
            Property::new("left_context", context.left),
            Property::new("right_context", context.right),
            Property::new("recurrent", graph.reach()?.has_cycle),
            framing,
        ];
        Ok(Self {
            metadata,
            ..Self::default()
        })
    }

    fn describe(&mut self, key: &str, value: impl ToString) {
        self.metadata.push(Property::new(key, value));
    }
}

/// Declares an input or output, whose first axis is the batch.
fn declare(name: &str, element: Element, later_axes: &[Dimension]) -> ValueInfo {
    let shape = [&[Dimension::named("batch")], later_axes].concat();
    ValueInfo::new(name, element, shape)
}

/// The name of the file's first input.
pub fn signal_name(audio: Option<&MelSteps>) -> &'static str {
    if audio.is_some() {
        "samples"
    } else {
        "features"
    }
}

/// The inputs.
impl Exporter<'_> {
    /// Declares the inputs, and turns the first of them into the frames that the network reads.
    pub(super) fn write_inputs(
        &mut self,
        options: &OnnxOptions,
        audio: Option<&MelSteps>,
    ) -> Result<()> {
        let mut rows = self.frames.rows;
        let mut axes = vec![
            Dimension::named("frames"),
            Dimension::fixed(self.cutter.input_dim),
        ];
        if let Some(steps) = audio {
            rows = self.draft.op_with_ints("Unsqueeze", rows, &[COLUMN_AXIS]);
            axes = vec![Dimension::named("sample_count")];
            self.interface
                .describe("sample_rate", steps.options.sample_frequency);
            self.interface
                .describe("samples_per_frame_shift", steps.frame_shift);
        }
        self.interface
            .inputs
            .push(declare(signal_name(audio), Element::Float, &axes));
        if self.cutter.ivector_dim > 0 {
            let dim = Dimension::fixed(self.cutter.ivector_dim);
            self.interface
                .inputs
                .push(declare("ivector", Element::Float, &[dim]));
        }

        let lengths = options.lengths.then(|| {
            let given = self.add_input_for_each("lengths", Element::Int64);
            let padded_length = self.size_of(rows, TIME_AXIS);
            self.clamp_indexes(given, padded_length)
        });
        let signal = Signal {
            rows,
            lengths,
            first: None,
        };
        if options.streaming {
            return self.write_stream_inputs(signal, audio);
        }
        self.frames = match audio {
            Some(steps) => self.features_of(steps, signal)?,
            None => signal,
        };
        Ok(())
    }

    fn write_stream_inputs(&mut self, chunk: Signal, audio: Option<&MelSteps>) -> Result<()> {
        let pace = Pace::new(self.graph, &self.demand)?;
        self.interface.describe("lookahead", pace.lookahead);
        self.interface.describe("period", pace.period);

        let is_last = self.add_input_for_each("is_last", Element::Bool);
        let before = self.add_input_for_each("position", Element::Int64);
        let new_counts = chunk
            .lengths
            .unwrap_or_else(|| self.size_of(chunk.rows, TIME_AXIS));
        let after = self.draft.op("Add", &[before, new_counts]);
        self.interface.next_position = Some(after);

        let mut frames = chunk.rows;
        let mut progress = Progress {
            before,
            after,
            is_last,
        };
        if let Some(steps) = audio {
            frames = self.new_features(steps, chunk.rows, progress)?;
            progress = self.progress_in_frames(steps, progress);
        }
        self.start_stream(pace, frames, progress);
        Ok(())
    }

    /// Adds an input of the shape `[batch]`, and returns it as `[batch, 1]`.
    fn add_input_for_each(&mut self, name: &str, element: Element) -> Value {
        self.interface.inputs.push(declare(name, element, &[]));
        let input = self.draft.named_value(name);
        self.draft.op_with_ints("Unsqueeze", input, &[TIME_AXIS])
    }
}

/// The outputs.
impl Exporter<'_> {
    /// Writes the scores or the embedding, and then what a stream hands to its next call.
    pub(super) fn write_outputs(&mut self, options: &OnnxOptions) -> Result<()> {
        self.draft.scope = "".into();
        let framing = self.demand.framing;
        let dim = self.graph.output_dim();
        let span = self.span_of(framing.outputs());
        let rows = self.read(&Expr::whole(self.graph.output, dim), span)?;
        // The tools fail where an output is not computable. An ONNX graph has no way to fail with
        // a message, so it gives NaN there.
        let values = self.fill_masked(rows, f32::NAN);

        match framing {
            Framing::Frames { stride, .. } => self.write_scores(values, stride, options),
            Framing::Embedding { .. } => {
                let embedding = self.draft.op_with_ints("Squeeze", values, &[TIME_AXIS]);
                self.add_float_output("output", embedding, &[Dimension::fixed(dim)]);
            }
        }
        if let Some(position) = self.interface.next_position {
            self.add_count_output("next_position", position);
            self.write_caches();
        }
        Ok(())
    }

    fn write_scores(&mut self, mut values: Value, stride: usize, options: &OnnxOptions) {
        let own_counts = match (self.stream, self.frames.lengths) {
            (Some(stream), _) => {
                values = self.given_outputs(stream, values);
                Some(stream.output_counts)
            }
            (None, lengths) => {
                lengths.map(|lengths| self.divide_rounding_up(lengths, stride as i64))
            }
        };
        if let Some(own_counts) = own_counts {
            values = self.zero_after(values, own_counts);
        }

        let matches_input = stride == 1 && !options.streaming && !options.from_audio;
        let time_axis = if matches_input {
            "frames"
        } else {
            "output_frames"
        };
        let axes = [
            Dimension::named(time_axis),
            Dimension::fixed(self.graph.output_dim()),
        ];
        self.add_float_output("output", values, &axes);
        if let Some(own_counts) = own_counts {
            self.add_count_output("output_lengths", own_counts);
        }
    }

    /// `values`, with zeros after each utterance's first `own_counts` rows.
    fn zero_after(&mut self, values: Value, own_counts: Value) -> Value {
        let row_count = self.size_of(values, TIME_AXIS);
        let rows = self.indexes_below(row_count);
        let is_own = self.draft.op("Greater", &[own_counts, rows]);
        let mask = Some(self.draft.op_with_ints("Unsqueeze", is_own, &[COLUMN_AXIS]));
        self.fill_masked(Rows { values, mask }, 0.0)
    }

    fn write_caches(&mut self) {
        let mut names = Vec::new();
        let mut shapes = Vec::new();
        for cache in self.finish_caches() {
            let axes = [Dimension::fixed(cache.rows), Dimension::fixed(cache.dim)];
            self.interface
                .inputs
                .push(declare(&cache.name, Element::Float, &axes));
            self.add_float_output(&format!("next_{}", cache.name), cache.next, &axes);
            shapes.push(format!("{}x{}", cache.rows, cache.dim));
            names.push(cache.name);
        }
        self.interface.describe("cache_names", names.join(","));
        self.interface.describe("cache_shapes", shapes.join(","));
    }

    fn add_float_output(&mut self, name: &str, floats: Value, later_axes: &[Dimension]) {
        let output = self.draft.named_value(name);
        self.draft.copy(floats, output);
        self.interface
            .outputs
            .push(declare(name, Element::Float, later_axes));
    }

    /// Adds an output of the shape `[batch]`, from `[batch, 1]`.
    fn add_count_output(&mut self, name: &str, integers: Value) {
        let integers = self.draft.op_with_ints("Squeeze", integers, &[TIME_AXIS]);
        let output = self.draft.named_value(name);
        self.draft.copy(integers, output);
        self.interface
            .outputs
            .push(declare(name, Element::Int64, &[]));
    }
}
