//! nnet1: a chain of components, each stored as its marker, its output and input dimensions, and its data.

mod edit;
mod info;
mod layouts;
mod lower;
mod upgrade;

pub use layouts::Type;
pub(super) use upgrade::is_outdated;

use super::{Component, Value};
use crate::error::{Result, error};
use crate::graph::{Builder, Source};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::log::warning;

const INPUT: &str = "the input dimension";
const OUTPUT: &str = "the output dimension";

#[derive(Clone, Default)]
pub struct Nnet {
    pub(super) components: Vec<Component>,
}

/// The type that a marker such as `<Sigmoid>` names. Case does not count.
fn find_type(marker: &str) -> Option<Type> {
    let name = marker.strip_prefix('<')?.strip_suffix('>')?;
    // The LSTMs have older names that end in `Streams`.
    let name = match name.to_ascii_lowercase().as_str() {
        "lstmprojectedstreams" => Type::LstmProjected.name(),
        "blstmprojectedstreams" => Type::BlstmProjected.name(),
        _ => name,
    };
    Type::from_name(name).or_else(|| {
        let mut types = Type::ALL.iter().copied();
        types.find(|kind| kind.name().eq_ignore_ascii_case(name))
    })
}

pub fn is_marker(token: &str) -> bool {
    find_type(token).is_some()
}

fn component<const N: usize>(
    kind: Type,
    (input, output): (usize, usize),
    fields: [(&'static str, Value); N],
) -> Component {
    Component::new(
        kind,
        [(INPUT, input.into()), (OUTPUT, output.into())]
            .into_iter()
            .chain(fields),
    )
}

/// Input and output. Reading has checked them.
pub fn dims(component: &Component) -> (usize, usize) {
    (
        component.int(INPUT) as usize,
        component.int(OUTPUT) as usize,
    )
}

fn read_components(reader: &mut Reader) -> Result<Vec<Component>> {
    let (mut components, mut is_open) = (Vec::new(), false);
    loop {
        is_open |= reader.eat("<Nnet>")?;
        if reader.eat("</Nnet>")? {
            return Ok(components);
        }
        if reader.peek()?.is_none() {
            if is_open {
                warning!(
                    "The network has no closing </Nnet>, so it may have been cut after component {}",
                    components.len()
                );
            }
            return Ok(components);
        }
        let number = components.len() + 1;
        let Some(kind) = find_type(&reader.peek_token()?) else {
            return Err(reader
                .expected("a known type of nnet1 component")
                .in_component(number));
        };
        components.push(
            read_component(reader, kind)
                .map_err(|error| error.in_component(format_args!("{number} ({})", kind.name())))?,
        );
    }
}

fn read_component(reader: &mut Reader, kind: Type) -> Result<Component> {
    reader.token()?;
    let dims = vec![
        (OUTPUT, Value::Int(reader.int()?)),
        (INPUT, Value::Int(reader.int()?)),
    ];
    let mut component = Component::read_fields(kind, reader, dims)?;
    component.sizes([INPUT, OUTPUT])?;
    if component.has("<DropoutRetention>") {
        component.set(
            "<DropoutRate>",
            (1.0 - component.number("<DropoutRetention>")) as f32,
        );
    }
    // Kaldi takes whatever token follows these two for one of their settings.
    let needs_end = matches!(kind, Type::Dropout | Type::SimpleSentenceAveraging);
    component.had_dead_encoding |=
        !reader.eat("<!EndOfComponent>")? && needs_end && reader.peek()?.is_some();
    Ok(component)
}

fn is_finite(component: &Component) -> bool {
    let mut parameters = component.fields.iter().filter_map(|field| field.1.floats());
    parameters.all(|values| {
        values
            .iter()
            .fold(true, |all, value| all & value.is_finite())
    }) && component.nested().all(is_finite)
}

fn write_header(component: &Component, writer: &mut Writer) {
    writer.token(&format!("<{}>", component.name()));
    writer.int(component.int(OUTPUT));
    writer.int(component.int(INPUT));
}

fn write_components(components: &[Component], writer: &mut Writer) {
    writer.token("<Nnet>");
    writer.newline();
    for component in components {
        write_header(component, writer);
        writer.newline();
        component.write_fields(writer);
        writer.token("<!EndOfComponent>");
        writer.newline();
    }
    writer.token("</Nnet>");
    writer.newline();
}

impl Nnet {
    pub fn components(&self) -> &[Component] {
        &self.components
    }

    /// `None` for an empty network, which passes anything through.
    pub fn input_dim(&self) -> Option<usize> {
        self.components.first().map(|first| dims(first).0)
    }

    /// Kaldi refuses such a network as it reads it, and so do our tools.
    pub fn check_finite(&self) -> Result<()> {
        match self
            .components
            .iter()
            .zip(1..)
            .find(|(component, _)| !is_finite(component))
        {
            Some((c, number)) => {
                Err(error!("its parameters hold NaN or infinity").in_component(c.label(number)))
            }
            None => Ok(()),
        }
    }

    /// Lowering checks every size, so a network that lowers is whole.
    fn checked(components: Vec<Component>) -> Result<Self> {
        let (nnet, mut graph) = (Self { components }, Builder::default());
        if let Some(dim) = nnet.input_dim() {
            let features = graph.source(Source::Features, dim)?;
            nnet.lower(&mut graph, features)?;
        }
        Ok(nnet)
    }
}

impl Decode for Nnet {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Self::checked(read_components(reader)?)
    }
}

impl Encode for Nnet {
    fn encode(&self, writer: &mut Writer) {
        write_components(&self.components, writer);
    }
}
