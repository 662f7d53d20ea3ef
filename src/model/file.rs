//! The file of a model of any family, and what to say when a file is not the kind that a tool wants.
//!
//! A *raw* network stands alone in its file. An *acoustic model* has a transition model before the network, and priors
//! after it:
//!
//! ```text
//! <TransitionModel> ... </TransitionModel> <Nnet3> ... </Nnet3> <LeftContext> 9 <RightContext> 9 <Priors> [ ... ]
//! ```
//!
//! nnet1 networks are always raw, and a GMM is always an acoustic model.

use super::gmm::GmmModel;
use super::hmm::TransitionModel;
use super::{Component, nnet1, nnet2, nnet3};
use crate::error::{Error, Result, error};
use crate::graph::FrameContext;
use crate::io::{Decode, Encode, FileKind, Reader, Writer};

/// A neural network or a GMM.
#[derive(Clone)]
pub enum AnyModel {
    Neural(NetworkFile),
    Gmm(GmmModel),
}

/// A neural network's file. `N` is one family's network once the family is known.
#[derive(Clone)]
pub struct NetworkFile<N = Network> {
    pub network: N,
    /// `None` for a raw network.
    pub acoustic: Option<Acoustic>,
}

#[derive(Clone)]
pub enum Network {
    Nnet1(nnet1::Nnet),
    Nnet2(nnet2::Nnet),
    Nnet3(nnet3::Nnet),
}

/// What an acoustic model has beside its network.
#[derive(Clone)]
pub struct Acoustic {
    pub transitions: TransitionModel,
    /// The prior probability of each output. Empty in a chain (LF-MMI) model, which has none.
    pub priors: Vec<f32>,
    /// Whether the model is traced. See `parameters.rs`.
    pub(super) is_traced: bool,
}

/// The files that a tool takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Expected {
    AnyNetwork,
    Nnet1,
    RawNnet2,
    AcousticNnet2,
    /// Raw, or inside an acoustic model.
    Nnet3,
    AcousticNnet3,
}

/// What a file holds, as far as its first tokens tell.
#[derive(Clone, Copy)]
struct Found {
    /// The kind of the file, or of what follows the transition model if the file begins with one.
    kind: Option<FileKind>,
    is_acoustic: bool,
}

impl Acoustic {
    pub fn new(transitions: TransitionModel, priors: Vec<f32>) -> Self {
        Self {
            transitions,
            priors,
            is_traced: false,
        }
    }
}

impl Network {
    /// Each component with its name, or with the number that the family's info tool gives it.
    pub fn components(&self) -> Vec<(String, &Component)> {
        let (first_number, components) = match self {
            Self::Nnet1(nnet) => (1usize, &nnet.components),
            Self::Nnet2(nnet) => (0, &nnet.components),
            Self::Nnet3(nnet) => {
                return nnet
                    .components
                    .iter()
                    .map(|(name, component)| (name.clone(), component))
                    .collect();
            }
        };
        let numbers = (first_number..).map(|number| number.to_string());
        numbers.zip(components).collect()
    }

    /// The labels of the components that today's Kaldi cannot read.
    pub fn outdated(&self) -> Vec<String> {
        let is_outdated = match self {
            Self::Nnet1(_) => nnet1::is_outdated,
            Self::Nnet2(_) => nnet2::is_outdated,
            Self::Nnet3(_) => return Vec::new(),
        };
        let mut labels = Vec::new();
        for (name, component) in self.components() {
            if is_outdated(component) {
                labels.push(component.label(name));
            }
        }
        labels
    }

    /// The component at `index`, counted from 0. The caller must not change its sizes, since the
    /// network is not checked again.
    pub fn component_mut(&mut self, index: usize) -> &mut Component {
        match self {
            Self::Nnet1(nnet) => &mut nnet.components[index],
            Self::Nnet2(nnet) => &mut nnet.components[index],
            Self::Nnet3(nnet) => &mut nnet.components[index].1,
        }
    }

    pub fn into_nnet1(self) -> Option<nnet1::Nnet> {
        match self {
            Self::Nnet1(nnet) => Some(nnet),
            _ => None,
        }
    }

    pub fn into_nnet2(self) -> Option<nnet2::Nnet> {
        match self {
            Self::Nnet2(nnet) => Some(nnet),
            _ => None,
        }
    }

    pub fn into_nnet3(self) -> Option<nnet3::Nnet> {
        match self {
            Self::Nnet3(nnet) => Some(nnet),
            _ => None,
        }
    }
}

impl<N> NetworkFile<N> {
    /// The priors of an acoustic model. Empty if there are none.
    pub fn priors(&self) -> &[f32] {
        match &self.acoustic {
            Some(acoustic) => &acoustic.priors,
            None => &[],
        }
    }
}

impl NetworkFile {
    /// See [`ModelFile::looks_like_chain`](crate::ModelFile::looks_like_chain).
    pub fn looks_like_chain(&self) -> bool {
        let Network::Nnet3(nnet) = &self.network else {
            return false;
        };
        let has_chain_topology = self
            .acoustic
            .as_ref()
            .is_some_and(|acoustic| acoustic.transitions.has_chain_topology());
        self.priors().is_empty() && (nnet.has_node("output-xent") || has_chain_topology)
    }
}

impl Decode for AnyModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        match leading_transitions(reader)? {
            Some(transitions) if reader.kind_ahead()? == Some(FileKind::Gmm) => {
                Ok(Self::Gmm(GmmModel {
                    transitions,
                    mixtures: Decode::decode(reader)?,
                }))
            }
            transitions => {
                let file = NetworkFile::decode_after(transitions, reader, Expected::AnyNetwork)?;
                file.check_finite()?;
                Ok(Self::Neural(file))
            }
        }
    }
}

fn leading_transitions(reader: &mut Reader) -> Result<Option<TransitionModel>> {
    if !reader.sees("<TransitionModel>")? {
        return Ok(None);
    }
    TransitionModel::decode(reader).map(Some)
}

impl NetworkFile {
    /// Reads a network. If it is not what was expected, the error says which tools read it.
    pub fn decode_expecting(reader: &mut Reader, expected: Expected) -> Result<Self> {
        let transitions = leading_transitions(reader)?;
        let file = Self::decode_after(transitions, reader, expected)?;
        file.check_finite()?;
        Ok(file)
    }

    /// Reads the network and any priors. The caller has read the transition model, if there is one.
    /// Unlike [`Self::decode_expecting`], this accepts parameters that are NaN or infinite.
    pub fn decode_after(
        transitions: Option<TransitionModel>,
        reader: &mut Reader,
        expected: Expected,
    ) -> Result<Self> {
        let found = Found::ahead(reader, transitions.is_some(), expected)?;
        let network = match found.kind {
            Some(FileKind::Nnet1) if expected.accepts(found) => {
                Network::Nnet1(Decode::decode(reader)?)
            }
            Some(FileKind::Nnet2) if expected.accepts(found) => {
                Network::Nnet2(Decode::decode(reader)?)
            }
            Some(FileKind::Nnet3) if expected.accepts(found) => {
                Network::Nnet3(Decode::decode(reader)?)
            }
            _ => return Err(wrong_kind(reader, expected, found)),
        };
        let Some(transitions) = transitions else {
            return Ok(Self {
                network,
                acoustic: None,
            });
        };
        if let Network::Nnet3(_) = network {
            // The stored context is not trusted; it is worked out again when it is needed.
            for token in ["<LeftContext>", "<RightContext>"] {
                reader.expect(token)?;
                reader.int()?;
            }
            reader.expect("<Priors>")?;
        }
        let priors = reader.vector()?;
        Ok(Self {
            network,
            acoustic: Some(Acoustic::new(transitions, priors)),
        })
    }

    /// Fails if an nnet1 network has a parameter that is NaN or infinite. Kaldi does not check the
    /// other families, so neither does this.
    fn check_finite(&self) -> Result<()> {
        match &self.network {
            Network::Nnet1(nnet) => nnet.check_finite(),
            Network::Nnet2(_) | Network::Nnet3(_) => Ok(()),
        }
    }
}

impl Encode for NetworkFile {
    fn encode(&self, writer: &mut Writer) {
        let Some(acoustic) = &self.acoustic else {
            return self.network.encode(writer);
        };
        // This can fail, so it comes before anything is written.
        let context = match &self.network {
            Network::Nnet3(nnet) => match nnet.context() {
                Ok(context) => Some(context),
                Err(error) => return writer.fail(error),
            },
            Network::Nnet1(_) | Network::Nnet2(_) => None,
        };
        acoustic.transitions.encode(writer);
        self.network.encode(writer);
        if let Some(FrameContext { left, right }) = context {
            writer.token("<LeftContext>");
            writer.count(left as usize);
            writer.token("<RightContext>");
            writer.count(right as usize);
            writer.token("<Priors>");
        }
        writer.vector(&acoustic.priors);
    }
}

impl Encode for Network {
    fn encode(&self, writer: &mut Writer) {
        match self {
            Self::Nnet1(nnet) => nnet.encode(writer),
            Self::Nnet2(nnet) => nnet.encode(writer),
            Self::Nnet3(nnet) => nnet.encode(writer),
        }
    }
}

impl Found {
    /// Looks at what comes next, without reading it.
    fn ahead(reader: &mut Reader, is_acoustic: bool, expected: Expected) -> Result<Self> {
        let mut kind = reader.kind_ahead()?;
        if !is_acoustic
            && !matches!(
                kind,
                Some(FileKind::Nnet1 | FileKind::Nnet2 | FileKind::Nnet3)
            )
        {
            // The oldest nnet1 networks begin with their first component, and have no opening token.
            let is_component = nnet1::is_marker(&reader.peek_token()?);
            // Where nnet1 is expected, its reader also gets an empty file, which is an empty
            // feature transform, and a file that begins with an unknown token, for which it has the
            // best error.
            let may_be_nnet1 = kind.is_none() && matches!(reader.peek()?, None | Some(b'<'));
            if is_component || (expected == Expected::Nnet1 && may_be_nnet1) {
                kind = Some(FileKind::Nnet1);
            }
        }
        Ok(Self { kind, is_acoustic })
    }
}

impl Expected {
    fn accepts(self, found: Found) -> bool {
        let is_raw = !found.is_acoustic;
        let is_nnet1 = found.kind == Some(FileKind::Nnet1) && is_raw;
        let is_nnet2 = found.kind == Some(FileKind::Nnet2);
        let is_nnet3 = found.kind == Some(FileKind::Nnet3);
        match self {
            Self::AnyNetwork => is_nnet1 || is_nnet2 || is_nnet3,
            Self::Nnet1 => is_nnet1,
            Self::RawNnet2 => is_nnet2 && is_raw,
            Self::AcousticNnet2 => is_nnet2 && !is_raw,
            Self::Nnet3 => is_nnet3,
            Self::AcousticNnet3 => is_nnet3 && !is_raw,
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::AnyNetwork => "a neural network",
            Self::Nnet1 => "an nnet1 network",
            Self::RawNnet2 => "a raw nnet2 network",
            Self::AcousticNnet2 => "an nnet2 acoustic model, which begins with a transition model",
            Self::Nnet3 => "an nnet3 network",
            Self::AcousticNnet3 => "an nnet3 acoustic model, which begins with a transition model",
        }
    }
}

/// The error for a file that is not what a tool takes. If the file is of a known kind, the error
/// says what it is.
fn wrong_kind(reader: &mut Reader, expected: Expected, found: Found) -> Error {
    let description = match found.kind {
        Some(kind) if !found.is_acoustic => kind.description(),
        Some(FileKind::Nnet2) => {
            "an nnet2 acoustic model, which nnet-am-compute, nnet-am-copy and nnet-am-info read"
        }
        Some(FileKind::Nnet3) => {
            "an nnet3 acoustic model, which nnet3-compute, nnet3-am-copy and nnet3-am-info read"
        }
        Some(FileKind::Gmm) => {
            "a GMM acoustic model, which gmm-compute-likes, gmm-copy and gmm-info read"
        }
        _ if found.is_acoustic && matches!(reader.peek(), Ok(None)) => {
            "a transition model alone, which hmm-info reads (nnet1 keeps its network beside it, in final.nnet)"
        }
        _ => return reader.expected(expected.description()),
    };
    error!("expected {}", expected.description()).with_description(description)
}
