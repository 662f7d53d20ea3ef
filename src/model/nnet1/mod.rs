//! nnet1, the first of Kaldi's three network libraries. A network is a chain of components.
//!
//! Each component begins with a header: a *marker* that names its type, its output dimension and
//! its input dimension. The fields that `layouts.rs` lists come after that.
//!
//! ```text
//! <Nnet>
//! <AddShift> 2 2 <LearnRateCoef> 0 [ -1 -1 ] <!EndOfComponent>
//! <Splice> 6 2 [ -1 0 1 ] <!EndOfComponent>
//! </Nnet>
//! ```
//!
//! Components are numbered from 1, as in `nnet-info`.

mod edit;
mod info;
mod layouts;
mod lower;
mod recurrent;
mod upgrade;

pub(super) use layouts::FRAME_OFFSETS;
pub use layouts::Type;
pub(super) use upgrade::is_outdated;

use super::{Component, Value};
use crate::engine::all_finite;
use crate::error::{Result, error};
use crate::graph::{Builder, Source};
use crate::io::{Decode, Encode, Reader, Writer};
use crate::log::warning;

// The names under which a component keeps the dimensions from its header.
const INPUT: &str = "the input dimension";
const OUTPUT: &str = "the output dimension";

/// A network whose components agree in their dimensions. It may be empty.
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

/// Whether `token` begins a component. A file may begin so, with no `<Nnet>`.
pub fn is_marker(token: &str) -> bool {
    find_type(token).is_some()
}

/// The numbers of columns that a component takes and gives.
#[derive(Clone, Copy)]
struct Dims {
    input: usize,
    output: usize,
}

impl Dims {
    /// The dimensions in a component's header. Reading has checked that they are positive.
    fn of(component: &Component) -> Self {
        Self {
            input: component.int(INPUT) as usize,
            output: component.int(OUTPUT) as usize,
        }
    }

    /// For a component that gives as many columns as it takes.
    fn square(dim: usize) -> Self {
        Self {
            input: dim,
            output: dim,
        }
    }
}

/// A component's input and output dimensions.
pub fn dims(component: &Component) -> (usize, usize) {
    let Dims { input, output } = Dims::of(component);
    (input, output)
}

/// Makes a component. Fields that are not given take their defaults.
fn new_component<const N: usize>(
    kind: Type,
    dims: Dims,
    fields: [(&'static str, Value); N],
) -> Component {
    let header = [(INPUT, dims.input.into()), (OUTPUT, dims.output.into())];
    Component::new(kind, header.into_iter().chain(fields))
}

/// Reads components up to `</Nnet>` or the end of the file.
///
/// Both `<Nnet>` and `</Nnet>` are optional, because recipes build networks by joining bare
/// components with `cat`.
fn read_components(reader: &mut Reader) -> Result<Vec<Component>> {
    let mut components = Vec::new();
    let mut saw_opening = false;
    loop {
        if reader.eat("<Nnet>")? {
            saw_opening = true;
        }
        if reader.eat("</Nnet>")? {
            return Ok(components);
        }
        if reader.peek()?.is_none() {
            if saw_opening {
                warning!(
                    "The network has no closing </Nnet>, so it may have been cut after component {}",
                    components.len()
                );
            }
            return Ok(components);
        }
        let number = components.len() + 1;
        let Some(kind) = find_type(&reader.peek_token()?) else {
            let error = reader.expected("a known type of nnet1 component");
            return Err(error.in_component(number));
        };
        let component = read_component(reader, kind)
            .map_err(|error| error.in_component(format_args!("{number} ({})", kind.name())))?;
        components.push(component);
    }
}

/// Reads one component, from its marker on.
fn read_component(reader: &mut Reader, kind: Type) -> Result<Component> {
    let _marker = reader.token()?;
    let output = reader.int()?;
    let input = reader.int()?;
    let header = vec![(OUTPUT, Value::Int(output)), (INPUT, Value::Int(input))];
    let mut component = Component::read_fields(kind, reader, header)?;
    // Check the header's dimensions here, so that `Dims::of` need not.
    component.size(INPUT)?;
    component.size(OUTPUT)?;

    // Old files give the share of values that dropout keeps, and new ones the share that it drops.
    if component.has("<DropoutRetention>") {
        let rate = 1.0 - component.number("<DropoutRetention>");
        component.set("<DropoutRate>", rate as f32);
    }

    // Old files lack the end token. Kaldi cannot read these two types without it, unless the file
    // ends there: it takes the next component's marker for one of their settings.
    let has_end_token = reader.eat("<!EndOfComponent>")?;
    let needs_end_token = matches!(kind, Type::Dropout | Type::SimpleSentenceAveraging);
    if !has_end_token && needs_end_token && reader.peek()?.is_some() {
        component.is_unreadable_by_kaldi = true;
    }
    Ok(component)
}

/// Whether all vectors and matrices of a component, and of those nested in it, are finite.
fn is_finite(component: &Component) -> bool {
    let mut parameters = component.fields().filter_map(|(_, value)| value.floats());
    parameters.all(all_finite) && component.nested().all(is_finite)
}

fn write_header(kind: Type, dims: Dims, writer: &mut Writer) {
    writer.token(&format!("<{}>", kind.name()));
    writer.count(dims.output);
    writer.count(dims.input);
}

fn write_components(components: &[Component], writer: &mut Writer) {
    writer.token("<Nnet>");
    writer.newline();
    for component in components {
        write_header(Type::of(component), Dims::of(component), writer);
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

    /// The dimension of a frame, or `None` for an empty network, which passes any input through.
    pub fn input_dim(&self) -> Option<usize> {
        self.components.first().map(|first| Dims::of(first).input)
    }

    /// Fails if a parameter is NaN or infinite.
    ///
    /// Kaldi refuses such a network as it reads it. Here the check is a separate step, so that a
    /// broken network can still be inspected.
    pub fn check_finite(&self) -> Result<()> {
        for (index, component) in self.components.iter().enumerate() {
            if !is_finite(component) {
                let error = error!("its parameters hold NaN or infinity");
                return Err(error.in_component(component.label(index + 1)));
            }
        }
        Ok(())
    }

    /// Makes a network, or fails if any sizes disagree.
    ///
    /// Lowering checks every size, so this lowers into a graph that it then discards.
    fn new(components: Vec<Component>) -> Result<Self> {
        let nnet = Self { components };
        if let Some(dim) = nnet.input_dim() {
            let mut graph = Builder::default();
            let features = graph.source(Source::Features, dim)?;
            nnet.lower(&mut graph, features)?;
        }
        Ok(nnet)
    }
}

impl Decode for Nnet {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Self::new(read_components(reader)?)
    }
}

impl Encode for Nnet {
    fn encode(&self, writer: &mut Writer) {
        write_components(&self.components, writer);
    }
}
