//! Writes a graph as an ONNX file that uses standard operators only.
//!
//! A node of our graph is a sequence of rows in time. It becomes one ONNX tensor of the shape
//! `[batch, times, dim]`, which holds the rows at the times of the node's *grid*: evenly spaced
//! times that cover all that its readers need. [`Demand`] works out the grids.
//!
//! A grid may include times at which the node is not *computable*: an input that it needs does not
//! exist there, for example before the first frame. Unless that can be ruled out, the tensor comes
//! with a *mask* of one column, which is true for the computable rows. The other rows may
//! hold anything.
//!
//! | module | what it writes |
//! | --- | --- |
//! | `interface` | The file's inputs, outputs and metadata. |
//! | `signal` | What differs where each utterance of a batch has its own length. |
//! | `audio` | Filter banks and MFCCs. |
//! | `source` | The padded features, the i-vector and constants. |
//! | `expr` | What a node reads from other nodes. |
//! | `span`, `time` | Grids as tensors, and the moving of rows from one grid to another. |
//! | `arithmetic` | Multiplies, row operations and stages. |
//! | `window` | Sums over frames. |
//! | `cycle` | Recurrences. |
//! | `pace`, `stream`, `cache` | Which rows a streaming file computes in one call, and which it hands on. |
//! | `traced` | A graph whose weights follow from parameters, for PyTorch. |
//! | `draft`, `proto` | The list of ONNX operators, and its encoding. |

mod arithmetic;
mod audio;
mod cache;
mod cycle;
mod draft;
mod expr;
mod interface;
mod pace;
mod proto;
mod signal;
mod source;
mod span;
mod stream;
mod time;
#[cfg(feature = "cli")]
pub mod traced;
mod window;

use prost::Message;

pub use interface::OnnxOptions;

use self::cache::Caches;
use self::cycle::Cycle;
use self::draft::{Draft, Value};
use self::interface::{Interface, signal_name};
use self::signal::Signal;
use self::span::Span;
use self::stream::Stream;
use crate::error::{Result, ensure, option_error};
use crate::features::MelSteps;
use crate::graph::{Demand, Framing, Graph, Group, Node, NodeId, Op};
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

/// The rows of a node or an expression, at the times of some grid.
#[derive(Clone, Copy)]
struct Rows {
    /// Floats, `[batch, times, dim]`.
    values: Value,
    /// Booleans, `[1, times, 1]` or `[batch, times, 1]`: which rows are computable. `None` if all of them are.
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
    interface: Interface,
    /// The features. Until the inputs are written, it is the file's first input as that is given.
    frames: Signal,
    /// The file's input of that name, `[batch, dim]`. Nothing reads it if the model takes none.
    ivector: Value,
    /// The rows of each node that has been written. While a cycle is being written, each of its
    /// nodes has only the row of the current step.
    node_rows: Vec<Option<Rows>>,
    /// The cycle that is being written, if any.
    cycle: Option<Cycle>,
    /// `None` if the file takes whole utterances.
    stream: Option<Stream>,
    caches: Caches,
}

/// The bytes of an ONNX file that computes what `lowered` does on an utterance taken as one chunk.
/// With `audio`, the file makes the features itself.
pub fn to_onnx(
    lowered: LoweredModel,
    options: &OnnxOptions,
    audio: Option<&MelSteps>,
) -> Result<Vec<u8>> {
    let LoweredModel { graph, cutter } = lowered;
    let interface = Interface::new(&graph, &cutter)?;
    let graph = graph.fuse()?;
    let demand = if options.streaming {
        stream_demand(&graph, cutter.framing())
            .map_err(|error| error.with_hint("the model cannot stream"))?
    } else {
        Demand::new(&graph, cutter.framing())?
    };

    let mut exporter = Exporter::new(&graph, &cutter, demand, interface, signal_name(audio));
    exporter.write_inputs(options, audio)?;
    exporter.write_nodes()?;
    exporter.write_outputs(options)?;
    let Exporter {
        draft, interface, ..
    } = exporter;
    let model = proto::Model {
        ir_version: IR_VERSION,
        producer_name: env!("CARGO_PKG_NAME").into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: draft.finish(interface.inputs, interface.outputs),
        opset_import: proto::Opset {
            domain: String::new(),
            version: OPSET,
        },
        metadata_props: interface.metadata,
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

/// The grids of a streaming file. Fails, naming the component, if the graph cannot stream.
fn stream_demand(graph: &Graph, framing: Framing) -> Result<Demand> {
    pace::check_locality(graph)?;
    if let Framing::Embedding { .. } = framing {
        let pooling = graph
            .nodes
            .iter()
            .rfind(|node| matches!(node.op, Op::Window(_)));
        let node = pooling.unwrap_or(&graph.nodes[graph.output]);
        let error = option_error!("with `xvector` it gives one row for the whole utterance");
        return Err(error.in_component(&node.name));
    }
    Demand::of_stream(graph, framing)
}

impl<'a> Exporter<'a> {
    /// `signal_name` is the name of the file's first input.
    fn new(
        graph: &'a Graph,
        cutter: &'a Cutter,
        demand: Demand,
        interface: Interface,
        signal_name: &str,
    ) -> Self {
        let mut draft = Draft::default();
        let frames = Signal {
            rows: draft.named_value(signal_name),
            lengths: None,
            first: None,
        };
        let ivector = draft.named_value("ivector");
        Self {
            graph,
            cutter,
            demand,
            draft,
            interface,
            frames,
            ivector,
            node_rows: vec![None; graph.nodes.len()],
            cycle: None,
            stream: None,
            caches: Caches::default(),
        }
    }

    fn write_nodes(&mut self) -> Result<()> {
        let is_read_outside = cycle::read_outside_group(self.graph);
        for group in &self.graph.groups {
            self.write_group(group, &is_read_outside)?;
        }
        Ok(())
    }

    fn write_group(&mut self, group: &Group, is_read_outside: &[bool]) -> Result<()> {
        if group.is_cycle {
            self.write_cycle(group.nodes.clone(), is_read_outside)
        } else {
            self.write_node(group.nodes.start)
        }
    }

    fn write_node(&mut self, id: NodeId) -> Result<()> {
        let node = &self.graph.nodes[id];
        self.draft.scope = node.name.clone();
        let rows = self
            .compute(node, self.span_of_node(id))
            .map_err(|error| error.in_component(&node.name))?;
        self.node_rows[id] = Some(rows);
        Ok(())
    }

    /// The rows of `node` at the times of `span`: its operation, and then its stages.
    fn compute(&mut self, node: &Node, span: Span) -> Result<Rows> {
        let rows = self.operation(node, span)?;
        let operands = self.read_all(&node.operands, span)?;
        let values = self
            .draft
            .stages(rows.values, &node.stages, operands.values);
        let mask = self.and_masks(rows.mask, operands.mask);
        Ok(Rows { values, mask })
    }

    fn operation(&mut self, node: &Node, span: Span) -> Result<Rows> {
        let input_dim = node.input_dim();
        match &node.op {
            Op::Source(source) => self.source(source, node.dim, span),
            Op::Window(window) => self.window(*window, &node.inputs[0], span),
            Op::Copy => self.read_side_by_side(&node.inputs, span),
            Op::Linear(linear) => {
                let input = self.read_side_by_side(&node.inputs, span)?;
                let values = self.draft.multiply(input.values, input_dim, linear)?;
                Ok(Rows { values, ..input })
            }
            Op::Row(op) => {
                let input = self.read_side_by_side(&node.inputs, span)?;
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
}
