//! nnet2: a chain of components whose dimensions follow from their data.

mod edit;
mod info;
mod layouts;
mod lower;
mod upgrade;

pub use layouts::Type;
pub(super) use upgrade::is_outdated;

use super::{Component, Value};
use crate::error::{Result, ensure};
use crate::graph::{Builder, Source};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::limits;

#[derive(Clone, Default)]
pub struct Nnet {
    pub(super) components: Vec<Component>,
}

/// Fields that are not given take their defaults.
pub fn component<const N: usize>(kind: Type, fields: [(&'static str, Value); N]) -> Component {
    Component::new(kind, fields)
}

impl Type {
    /// Whether it is a dense affine layer that training updates. These types differ only in how they were trained.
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

/// `number` is for messages.
pub fn read_component(reader: &mut Reader, number: usize) -> Result<Component> {
    let mut c = Component::read_bracketed(reader, Type::from_name, "nnet2", |name| {
        format!("{number} ({name})")
    })?;
    if matches!(Type::of(&c), Type::Splice | Type::SpliceMax) && !c.has("<Context>") {
        let range = || {
            ensure!(
                c.has("<LeftContext>") && c.has("<RightContext>"),
                "<Context> is missing"
            );
            let least = -(limits::CONTEXT as i32);
            Ok(-c.frames("<LeftContext>", least)?..=c.frames("<RightContext>", least)?)
        };
        let range = range().map_err(|error: crate::Error| error.in_component(c.label(number)))?;
        c.set("<Context>", range.collect::<Vec<_>>());
    }
    Ok(c)
}

pub fn write_component(component: &Component, writer: &mut Writer) {
    component.write_bracketed(writer);
}

impl Nnet {
    /// Lowering checks every size, so a network that lowers is whole.
    pub fn new(components: Vec<Component>) -> Result<Self> {
        let nnet = Self { components };
        nnet.dims()?;
        Ok(nnet)
    }

    /// The input's dimension, and then each component's output's. Empty for an empty network.
    pub fn dims(&self) -> Result<Vec<usize>> {
        let (mut graph, mut dims) = (Builder::default(), Vec::new());
        if !self.components.is_empty() {
            let features = graph.source(Source::Features, self.input_dim()?)?;
            dims.push(features.dim());
            self.lower_each(&mut graph, features, |dim| dims.push(dim))?;
        }
        Ok(dims)
    }

    pub fn input_dim(&self) -> Result<usize> {
        ensure!(!self.components.is_empty(), "the network has no components");
        lower::input_dim(&self.components[0])
            .map_err(|error| error.in_component(self.components[0].label(0)))
    }

    pub fn output_dim(&self) -> Result<usize> {
        Ok(self.dims()?.pop().unwrap_or(0))
    }

    /// The constant columns of a leading splice, and the contexts of all later splices.
    pub fn constant_splice(&self) -> Option<(usize, Vec<Vec<i32>>)> {
        let (first, later) = self
            .components
            .split_first()
            .filter(|(first, _)| first.has("<ConstComponentDim>"))?;
        let contexts = later
            .iter()
            .filter(|c| c.has("<Context>"))
            .map(|c| c.ints("<Context>").to_vec());
        Some((
            first.int("<ConstComponentDim>") as usize,
            contexts.collect(),
        ))
        .filter(|(dim, _)| *dim > 0)
    }

    /// Frames to the left and to the right. One of them is negative if a context does not span 0.
    pub fn context(&self) -> (i32, i32) {
        let splices = self
            .components
            .iter()
            .filter(|c| c.has("<Context>"))
            .map(|c| c.ints("<Context>"));
        splices.fold((0, 0), |(left, right): (i32, i32), offsets| {
            let (first, last) = (
                offsets.iter().min().unwrap_or(&0),
                offsets.iter().max().unwrap_or(&0),
            );
            (left.saturating_sub(*first), right.saturating_add(*last))
        })
    }
}

impl Decode for Nnet {
    fn decode(reader: &mut Reader) -> Result<Self> {
        reader.expect("<Nnet>")?;
        reader.expect("<NumComponents>")?;
        let count = reader.count()?;
        reader.expect("<Components>")?;
        let (mut components, mut offsets) = (Vec::new(), Builder::default());
        for number in 0..count {
            components.push(read_component(reader, number)?);
            // A pair of contexts unfolds into a list, so a few bytes could ask for much memory.
            if let Some(Value::Ints(context)) = components[number].get("<Context>") {
                offsets.reserve(&[context.len()])?;
            }
        }
        reader.expect("</Components>")?;
        reader.expect("</Nnet>")?;
        Self::new(components)
    }
}

impl Encode for Nnet {
    fn encode(&self, writer: &mut Writer) {
        writer.token("<Nnet> <NumComponents>");
        writer.count(self.components.len());
        writer.token("<Components>");
        for component in &self.components {
            component.write_bracketed(writer);
            writer.newline();
        }
        writer.token("</Components> </Nnet>");
    }
}
