//! Writes a graph as ONNX, with standard operators only.
//!
//! Each node becomes a tensor `[batch, times, dim]` over the grid of times at which it is needed. Where it cannot be
//! proved that all of those are computable, a mask `[1, times, 1]` goes with it, and the other rows hold anything.

mod arithmetic;
mod cycle;
mod draft;
mod expr;
mod proto;
mod source;
mod time;
mod window;

use prost::Message;

use self::cycle::Cycle;
use self::draft::{Draft, Value};
use self::proto::{Dimension, Element, Property, ValueInfo};
use crate::error::{Result, ensure};
use crate::graph::{Demand, Expr, Framing, Graph, Node, NodeId, Op};
use crate::pipeline::{Cutter, Recipe};

const OPSET: i64 = 18;
const IR_VERSION: i64 = 8;
/// What a protocol buffer can hold.
const MOST_BYTES: usize = i32::MAX as usize;
/// No runtime would load more in reasonable time.
const MOST_OPERATORS: usize = 1 << 20;

#[derive(Clone, Copy)]
struct Rows {
    values: Value,
    /// `None` if every row is computable.
    exists: Option<Value>,
}

struct Exporter<'a> {
    graph: &'a Graph,
    cutter: &'a Cutter,
    demand: Demand,
    draft: Draft,
    features: Value,
    ivector: Value,
    /// Of the nodes so far. While a cycle is written, its nodes have the row of one step.
    rows: Vec<Option<Rows>>,
    cycle: Option<Cycle>,
}

/// The bytes of an ONNX file that computes what `recipe` does on an utterance taken as one chunk.
pub fn to_onnx(Recipe { graph, cutter }: Recipe) -> Result<Vec<u8>> {
    let (framing, mut draft) = (cutter.framing(), Draft::default());
    let metadata_props = metadata(&graph, &cutter)?;
    let graph = graph.fuse()?;
    let (features, ivector) = (draft.input("features"), draft.input("ivector"));
    let (demand, rows) = (Demand::new(&graph, framing)?, vec![None; graph.nodes.len()]);
    let mut exporter = Exporter {
        graph: &graph,
        cutter: &cutter,
        demand,
        draft,
        features,
        ivector,
        rows,
        cycle: None,
    };
    let is_read_later = cycle::read_later(&graph);
    for group in &graph.groups {
        if group.is_cycle {
            exporter.scan(group.nodes.clone(), &is_read_later)?
        } else {
            exporter.node(group.nodes.start)?
        }
    }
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
        bytes <= MOST_BYTES,
        "the model needs more than the 2 GiB that an ONNX file can hold"
    );
    Ok(())
}

fn metadata(graph: &Graph, cutter: &Cutter) -> Result<Vec<Property>> {
    let (left, right) = cutter.context(graph);
    let mut entries = vec![
        ("input_dim", cutter.input_dim.to_string()),
        ("ivector_dim", cutter.ivector_dim.to_string()),
        ("output_dim", graph.output_dim().to_string()),
        ("left_context", left.to_string()),
        ("right_context", right.to_string()),
        ("recurrent", graph.reach()?.has_cycle.to_string()),
    ];
    entries.push(match cutter.framing() {
        Framing::Frames { stride, .. } => ("frame_subsampling_factor", stride.to_string()),
        Framing::Embedding { least } => ("min_chunk_size", least.to_string()),
    });
    Ok(entries
        .into_iter()
        .map(|(key, value)| Property {
            key: key.into(),
            value,
        })
        .collect())
}

impl Exporter<'_> {
    fn node(&mut self, id: NodeId) -> Result<()> {
        let node = &self.graph.nodes[id];
        self.draft.scope = node.name.clone();
        self.rows[id] = Some(
            self.compute(id, node)
                .map_err(|error| error.in_component(&node.name))?,
        );
        Ok(())
    }

    fn compute(&mut self, id: NodeId, node: &Node) -> Result<Rows> {
        let (grid, input_dim) = (
            self.demand.grids[id],
            node.inputs.iter().map(Expr::dim).sum(),
        );
        let mut rows = match &node.op {
            Op::Source(source) => self.source(source, node.dim, grid)?,
            Op::Window(window) => self.window(*window, &node.inputs[0], grid)?,
            _ => {
                let (parts, exists) = self.read_all(&node.inputs, grid)?;
                Rows {
                    values: self.draft.side_by_side(&parts),
                    exists,
                }
            }
        };
        rows.values = match &node.op {
            Op::Linear(linear) => self.draft.multiply(rows.values, input_dim, linear)?,
            Op::Row(op) => self.draft.row_op(rows.values, input_dim, op)?,
            _ => rows.values,
        };
        let (operands, exists) = self.read_all(&node.operands, grid)?;
        let values = self.draft.stages(rows.values, &node.stages, operands);
        Ok(Rows {
            values,
            exists: self.both(rows.exists, exists),
        })
    }

    fn check_size(&self) -> Result<()> {
        ensure!(
            self.draft.op_count() <= MOST_OPERATORS,
            "it needs more operators than the limit of {MOST_OPERATORS}"
        );
        check_bytes(self.draft.bytes)
    }

    fn finish(mut self) -> Result<proto::Graph> {
        let (dim, framing) = (self.graph.output_dim(), self.demand.framing);
        self.draft.scope = "".into();
        let rows = self.read(&Expr::whole(self.graph.output, dim), framing.outputs())?;
        // A graph cannot fail with a message, as the tools do where an output is not computable.
        let mut values = self.or_number(rows, f32::NAN);
        let frames: Option<Dimension> = match framing {
            Framing::Frames { stride: 1, .. } => Some("frames".into()),
            Framing::Frames { .. } => Some("output_frames".into()),
            Framing::Embedding { .. } => {
                values = self.draft.with_ints("Squeeze", values, &[1]);
                None
            }
        };
        let output = self.draft.input("output");
        self.draft
            .push("Identity", &[values], &[output], Vec::new());
        let batch_of = |name, frames: Option<Dimension>, dim: usize| {
            ValueInfo::new(
                name,
                Element::Float,
                [Some("batch".into()), frames, Some(dim.into())]
                    .into_iter()
                    .flatten()
                    .collect(),
            )
        };
        let mut inputs = vec![batch_of(
            "features",
            Some("frames".into()),
            self.cutter.input_dim,
        )];
        inputs.extend(
            (self.cutter.ivector_dim > 0)
                .then(|| batch_of("ivector", None, self.cutter.ivector_dim)),
        );
        Ok(self.draft.finish(inputs, batch_of("output", frames, dim)))
    }
}
