//! nnet2, the second of Kaldi's three network libraries. A network is a chain of components.
//!
//! Each component stands between two tokens that name its type. It has no header as in nnet1, so
//! its dimensions follow from its fields, which `layouts.rs` lists.
//!
//! ```text
//! <Nnet> <NumComponents> 2 <Components>
//! <SpliceComponent> <InputDim> 2 <Context> [ -1 0 1 ] </SpliceComponent>
//! <ScaleComponent> <Dim> 6 <Scale> 0.5 </ScaleComponent>
//! </Components> </Nnet>
//! ```
//!
//! Components are numbered from 0, as in `nnet-am-info`.

mod edit;
mod info;
mod layouts;
mod lower;
mod upgrade;

pub use edit::is_updatable;
pub use layouts::Type;
pub(super) use upgrade::is_outdated;

use super::{Component, Value};
use crate::error::{Result, bail, ensure};
use crate::graph::{Builder, FrameContext, Source};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::limits;

/// A network whose components agree in their dimensions. It may be empty.
#[derive(Clone, Default)]
pub struct Nnet {
    pub(super) components: Vec<Component>,
}

/// Describes a network whose first component is a splice with constant columns.
///
/// Constant columns are the last ones of the input, and usually hold an i-vector. The splice
/// passes them on once, and not once for each offset.
#[derive(Clone)]
pub struct ConstantSplice {
    /// How many columns are constant.
    pub constant_dim: usize,
    /// The offsets of each splice that follows in the network.
    pub later_offsets: Vec<Vec<i32>>,
}

/// Makes a component. Fields that are not given take their defaults.
pub fn component<const N: usize>(kind: Type, fields: [(&'static str, Value); N]) -> Component {
    Component::new(kind, fields)
}

impl Type {
    /// Whether it is a dense affine layer that training updates. These types differ only in how
    /// they were trained.
    pub fn is_affine(self) -> bool {
        matches!(
            self,
            Self::Affine
                | Self::AffinePreconditioned
                | Self::AffinePreconditionedOnline
                | Self::AffineA
                | Self::AffineModified
                | Self::AffinePreconInput
        )
    }
}

/// Reads one component. `number` is its place in the network, for errors.
pub fn read_component(reader: &mut Reader, number: usize) -> Result<Component> {
    let label = |name: &str| format!("{number} ({name})");
    let mut component = Component::read_bracketed(reader, Type::from_name, "nnet2", label)?;
    let is_splice = matches!(Type::of(&component), Type::Splice | Type::SpliceMax);
    if is_splice && !component.has("<Context>") {
        let offsets = offsets_from_range(&component)
            .map_err(|error| error.in_component(component.label(number)))?;
        component.set("<Context>", offsets);
    }
    Ok(component)
}

/// The offsets of an old splice, which gives only the frames of context on its left and its right.
fn offsets_from_range(splice: &Component) -> Result<Vec<i32>> {
    ensure!(
        splice.has("<LeftContext>") && splice.has("<RightContext>"),
        "<Context> is missing"
    );
    let least = -(limits::CONTEXT as i32);
    let left = splice.frames("<LeftContext>", least)?;
    let right = splice.frames("<RightContext>", least)?;
    Ok((-left..=right).collect())
}

pub fn write_component(component: &Component, writer: &mut Writer) {
    component.write_bracketed(writer);
}

/// The offsets in time that each splice among `components` reads.
fn splice_offsets(components: &[Component]) -> impl Iterator<Item = &[i32]> {
    components
        .iter()
        .filter(|component| component.has("<Context>"))
        .map(|splice| splice.ints("<Context>"))
}

impl Nnet {
    /// Makes a network, or fails if any sizes disagree.
    pub fn new(components: Vec<Component>) -> Result<Self> {
        let nnet = Self { components };
        nnet.dims()?;
        Ok(nnet)
    }

    /// The dimension of the input, and then of each component's output. An empty network has none.
    ///
    /// Lowering works out and checks every size, so this lowers into a graph that it then discards.
    pub fn dims(&self) -> Result<Vec<usize>> {
        if self.components.is_empty() {
            return Ok(Vec::new());
        }
        let mut graph = Builder::default();
        let mut output = graph.source(Source::Features, self.input_dim()?)?;
        let mut dims = vec![output.dim()];
        for (number, component) in self.components.iter().enumerate() {
            output = lower::lower_numbered(component, number, &mut graph, output)?;
            dims.push(output.dim());
        }
        Ok(dims)
    }

    /// The dimension of a frame. It fails for an empty network.
    pub fn input_dim(&self) -> Result<usize> {
        let Some(first) = self.components.first() else {
            bail!("the network has no components");
        };
        lower::input_dim(first).map_err(|error| error.in_component(first.label(0)))
    }

    /// The dimension of the output, or 0 for an empty network.
    pub fn output_dim(&self) -> Result<usize> {
        Ok(self.dims()?.last().copied().unwrap_or(0))
    }

    /// The splice with which the network begins, if it has constant columns.
    pub fn constant_splice(&self) -> Option<ConstantSplice> {
        let (first, later) = self.components.split_first()?;
        if Type::of(first) != Type::Splice {
            return None;
        }
        let constant_dim = first.int("<ConstComponentDim>") as usize;
        if constant_dim == 0 {
            return None;
        }
        let later_offsets = splice_offsets(later).map(<[i32]>::to_vec).collect();
        Some(ConstantSplice {
            constant_dim,
            later_offsets,
        })
    }

    /// How many frames to the left and to the right of a frame its output depends on.
    ///
    /// One of them is negative if all those frames lie on the other side.
    pub fn context(&self) -> FrameContext {
        let mut left = 0i32;
        let mut right = 0i32;
        for offsets in splice_offsets(&self.components) {
            let earliest = offsets.iter().copied().min().unwrap_or(0);
            let latest = offsets.iter().copied().max().unwrap_or(0);
            left = left.saturating_sub(earliest);
            right = right.saturating_add(latest);
        }
        FrameContext { left, right }
    }
}

impl Decode for Nnet {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<Nnet>")?;
        reader.expect("<NumComponents>")?;
        let count = reader.count()?;
        reader.expect("<Components>")?;
        let mut components = Vec::new();
        // An old splice's range becomes a list of offsets, so a few bytes can ask for much memory.
        // This builder makes no graph. It only counts those offsets against its limit on memory.
        let mut budget = Builder::default();
        for number in 0..count {
            let component = read_component(reader, number)?;
            if let Some(Value::Ints(offsets)) = component.get("<Context>") {
                budget.count_table(&[offsets.len()])?;
            }
            components.push(component);
        }
        reader.expect("</Components>")?;
        reader.expect("</Nnet>")?;
        Self::new(components)
    }
}

impl Encode for Nnet {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<Nnet>");
        writer.token("<NumComponents>");
        writer.count(self.components.len());
        writer.token("<Components>");
        for component in &self.components {
            component.write_bracketed(writer);
            writer.newline();
        }
        writer.token("</Components>");
        writer.token("</Nnet>");
    }
}
