//! Writes a graph as an ONNX file that uses standard operators only.
//!
//! A node of our graph is a sequence of rows in time. It becomes one ONNX tensor of the shape
//! `[batch, times, dim]`, which holds the rows at the times of the node's *grid*: evenly spaced
//! times that cover all that its readers need. [`Demand`] works out the grids.
//!
//! A grid may include times at which the node is not *computable*: an input that it needs does not
//! exist there, for example before the first frame. Unless that can be ruled out, the tensor comes
//! with a *mask* of the shape `[1, times, 1]`, which is true for the computable rows. The other
//! rows may hold anything.
//!
//! | module | what it writes |
//! | --- | --- |
//! | `source` | The padded features, the i-vector and constants. |
//! | `expr` | What a node reads from other nodes. |
//! | `time` | Grids as tensors, and the moving of rows from one grid to another. |
//! | `lengths` | What differs where each utterance of a batch has its own length. |
//! | `arithmetic` | Multiplies, row operations and stages. |
//! | `window` | Sums over frames. |
//! | `cycle` | Recurrences. |
//! | `draft`, `proto` | The list of ONNX operators, and its encoding. |

mod arithmetic;
mod cycle;
mod draft;
mod expr;
mod lengths;
mod proto;
mod source;
mod time;
mod window;

use prost::Message;

use self::cycle::Cycle;
use self::draft::{Draft, Value};
use self::proto::{Dimension, Element, Property, ValueInfo};
use crate::error::{Result, ensure};
use crate::graph::{Demand, Expr, Framing, Graph, Grid, Node, NodeId, Op};
use crate::io::options::options;
use crate::pipeline::{Cutter, LoweredModel};

/// The version of ONNX's set of operators that the file uses.
const OPSET: i64 = 18;
/// The version of the file format that goes with that set.
const IR_VERSION: i64 = 8;
/// The most that a protocol buffer can hold.
const MAX_BYTES: usize = i32::MAX as usize;
/// No runtime would load more operators in reasonable time.
const MAX_OPERATORS: usize = 1 << 20;

// The axes of the inputs and of every tensor of rows.
const BATCH_AXIS: i64 = 0;
const TIME_AXIS: i64 = 1;
const COLUMN_AXIS: i64 = 2;

options! {
    /// The inputs and outputs of an ONNX file. By default it takes whole utterances of features, which are equally
    /// long. Start from the default, since more options may come.
    #[derive(Clone, Debug)]
    #[non_exhaustive]
    pub struct OnnxOptions {
        /// Add the input `lengths`, so that each utterance of a padded batch gets the result that it would alone.
        pub lengths: bool = false,
    }
}

/// The rows of a node or an expression, at the times of some grid.
#[derive(Clone, Copy)]
struct Rows {
    /// Floats, `[batch, times, dim]`.
    values: Value,
    /// Booleans, `[1, times, 1]`: which rows are computable. `None` if all of them are.
    mask: Option<Value>,
}

/// One export in progress. Each submodule adds the methods for its topic.
struct Exporter<'a> {
    graph: &'a Graph,
    /// Says how the Kaldi tool for this model pads an utterance, and at which frames it gives
    /// outputs.
    cutter: &'a Cutter,
    /// The grid of each node.
    demand: Demand,
    draft: Draft,
    /// The file's input of that name, `[batch, frames, dim]`.
    features: Value,
    /// The file's input of that name, `[batch, dim]`. Nothing reads it if the model takes none.
    ivector: Value,
    /// The frames of each utterance, `[batch, 1]`. `None` if all fill the whole batch.
    lengths: Option<Value>,
    /// The rows of each node that has been written. While a cycle is being written, each of its
    /// nodes has only the row of the current step.
    node_rows: Vec<Option<Rows>>,
    /// The cycle that is being written, if any.
    cycle: Option<Cycle>,
}

/// The bytes of an ONNX file that computes what `lowered` does on an utterance taken as one chunk.
pub fn to_onnx(lowered: LoweredModel, options: &OnnxOptions) -> Result<Vec<u8>> {
    let LoweredModel { graph, cutter } = lowered;
    let metadata_props = metadata(&graph, &cutter)?;
    let graph = graph.fuse()?;

    let mut exporter = Exporter::new(&graph, &cutter)?;
    if options.lengths {
        exporter.lengths = Some(exporter.add_lengths_input(exporter.features));
    }
    exporter.write_nodes()?;
    let model = proto::Model {
        ir_version: IR_VERSION,
        producer_name: env!("CARGO_PKG_NAME").into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: exporter.finish()?,
        opset_import: proto::Opset {
            domain: String::new(),
            version: OPSET,
        },
        metadata_props,
    };
    check_bytes(model.encoded_len())?;
    Ok(model.encode_to_vec())
}

fn check_bytes(bytes: usize) -> Result<()> {
    ensure!(
        bytes <= MAX_BYTES,
        "the model needs more than the 2 GiB that an ONNX file can hold"
    );
    Ok(())
}

/// The sizes and settings that a program needs in order to feed the file.
fn metadata(graph: &Graph, cutter: &Cutter) -> Result<Vec<Property>> {
    let context = cutter.context(graph);
    let framing = match cutter.framing() {
        Framing::Frames { stride, .. } => Property::new("frame_subsampling_factor", stride),
        Framing::Embedding { min_frames } => Property::new("min_chunk_size", min_frames),
    };
    Ok(vec![
        Property::new("input_dim", cutter.input_dim),
        Property::new("ivector_dim", cutter.ivector_dim),
        Property::new("output_dim", graph.output_dim()),
        Property::new("left_context", context.left),
        Property::new("right_context", context.right),
        Property::new("recurrent", graph.reach()?.has_cycle),
        framing,
    ])
}

/// Declares an input or output of the file: `[batch, time, dim]`, or without the axis of time.
fn declare_batch(name: &str, time_axis: Option<&str>, dim: usize) -> ValueInfo {
    let mut shape = vec![Dimension::named("batch")];
    if let Some(time_axis) = time_axis {
        shape.push(Dimension::named(time_axis));
    }
    shape.push(Dimension::fixed(dim));
    ValueInfo::new(name, Element::Float, shape)
}

/// Declares an input or output of the file that has one integer for each utterance.
fn declare_counts(name: &str) -> ValueInfo {
    ValueInfo::new(name, Element::Int64, vec![Dimension::named("batch")])
}

impl<'a> Exporter<'a> {
    fn new(graph: &'a Graph, cutter: &'a Cutter) -> Result<Self> {
        let mut draft = Draft::default();
        let features = draft.named_value("features");
        let ivector = draft.named_value("ivector");
        Ok(Self {
            graph,
            cutter,
            demand: Demand::new(graph, cutter.framing())?,
            draft,
            features,
            ivector,
            lengths: None,
            node_rows: vec![None; graph.nodes.len()],
            cycle: None,
        })
    }

    fn write_nodes(&mut self) -> Result<()> {
        let is_read_outside = cycle::read_outside_group(self.graph);
        for group in &self.graph.groups {
            if group.is_cycle {
                self.write_cycle(group.nodes.clone(), &is_read_outside)?;
            } else {
                self.write_node(group.nodes.start)?;
            }
        }
        Ok(())
    }

    fn write_node(&mut self, id: NodeId) -> Result<()> {
        let node = &self.graph.nodes[id];
        self.draft.scope = node.name.clone();
        let rows = self
            .compute(node, self.demand.grids[id])
            .map_err(|error| error.in_component(&node.name))?;
        self.node_rows[id] = Some(rows);
        Ok(())
    }

    /// The rows of `node` at the times of `grid`: its operation, and then its stages.
    fn compute(&mut self, node: &Node, grid: Grid) -> Result<Rows> {
        let rows = self.operation(node, grid)?;
        let operands = self.read_all(&node.operands, grid)?;
        let values = self
            .draft
            .stages(rows.values, &node.stages, operands.values);
        let mask = self.and_masks(rows.mask, operands.mask);
        Ok(Rows { values, mask })
    }

    fn operation(&mut self, node: &Node, grid: Grid) -> Result<Rows> {
        let input_dim = node.inputs.iter().map(Expr::dim).sum();
        match &node.op {
            Op::Source(source) => self.source(source, node.dim, grid),
            Op::Window(window) => self.window(*window, &node.inputs[0], grid),
            Op::Copy => self.read_side_by_side(&node.inputs, grid),
            Op::Linear(linear) => {
                let input = self.read_side_by_side(&node.inputs, grid)?;
                let values = self.draft.multiply(input.values, input_dim, linear)?;
                Ok(Rows { values, ..input })
            }
            Op::Row(op) => {
                let input = self.read_side_by_side(&node.inputs, grid)?;
                let values = self.draft.row_op(input.values, input_dim, op)?;
                Ok(Rows { values, ..input })
            }
        }
    }

    /// Fails once the draft is too large, so that a small model cannot make it grow without bound.
    fn check_size(&self) -> Result<()> {
        ensure!(
            self.draft.value_count() <= MAX_OPERATORS,
            "it needs more operators than the limit of {MAX_OPERATORS}"
        );
        check_bytes(self.draft.bytes())
    }

    /// Writes the file's output, and declares its inputs.
    fn finish(mut self) -> Result<proto::Graph> {
        let dim = self.graph.output_dim();
        let framing = self.demand.framing;
        self.draft.scope = "".into();
        let rows = self.read(&Expr::whole(self.graph.output, dim), framing.outputs())?;

        // The tools fail where an output is not computable. An ONNX graph has no way to fail with
        // a message, so it gives NaN there.
        let mut values = self.fill_masked(rows, f32::NAN);
        let time_axis = match framing {
            Framing::Frames { stride: 1, .. } => Some("frames"),
            Framing::Frames { .. } => Some("output_frames"),
            Framing::Embedding { .. } => None,
        };
        if time_axis.is_none() {
            values = self.draft.op_with_ints("Squeeze", values, &[TIME_AXIS]);
        }
        let mut outputs = vec![declare_batch("output", time_axis, dim)];
        if let (Some(lengths), Framing::Frames { stride, .. }) = (self.lengths, framing) {
            let row_count = self.time_count(framing.outputs());
            let own_counts = self.output_count(lengths, stride as i64);
            values = self.zero_after(values, row_count, own_counts);
            let own_counts = self.draft.op_with_ints("Squeeze", own_counts, &[TIME_AXIS]);
            let output_lengths = self.draft.named_value("output_lengths");
            self.draft.copy(own_counts, output_lengths);
            outputs.push(declare_counts("output_lengths"));
        }
        let output = self.draft.named_value("output");
        self.draft.copy(values, output);

        let input_dim = self.cutter.input_dim;
        let mut inputs = vec![declare_batch("features", Some("frames"), input_dim)];
        if self.cutter.ivector_dim > 0 {
            inputs.push(declare_batch("ivector", None, self.cutter.ivector_dim));
        }
        if self.lengths.is_some() {
            inputs.push(declare_counts("lengths"));
        }
        Ok(self.draft.finish(inputs, outputs))
    }
}
