//! Opens a model of any family, and says what a file is when it is not what a tool wants.

use super::gmm::GmmModel;
use super::hmm::TransitionModel;
use super::{Component, nnet1, nnet2, nnet3};
use crate::error::{Error, Result, error};
use crate::io::{self, Decode, Encode, Encoding, FileKind, Reader};

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Nnet1,
    Nnet2,
    Nnet3,
}

/// Whether a transition model must come before the network.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Raw,
    Acoustic,
    Either,
}

#[derive(Clone)]
pub enum Network {
    Nnet1(nnet1::Nnet),
    Nnet2(nnet2::Nnet),
    Nnet3(nnet3::Nnet),
}

impl Network {
    /// With their names, or with the numbers that the family's info tool gives them.
    pub fn components(&self) -> Vec<(String, &Component)> {
        let (first, components) = match self {
            Self::Nnet1(nnet) => (1usize, &nnet.components),
            Self::Nnet2(nnet) => (0, &nnet.components),
            Self::Nnet3(nnet) => {
                return nnet
                    .components
                    .iter()
                    .map(|(name, c)| (name.clone(), c))
                    .collect();
            }
        };
        (first..)
            .map(|number| number.to_string())
            .zip(components)
            .collect()
    }

    /// The names of the components that today's Kaldi cannot read.
    pub fn outdated(&self) -> Vec<String> {
        let is_outdated = match self {
            Self::Nnet1(_) => nnet1::is_outdated,
            Self::Nnet2(_) => nnet2::is_outdated,
            Self::Nnet3(_) => return Vec::new(),
        };
        self.components()
            .into_iter()
            .filter(|(_, c)| is_outdated(c))
            .map(|(name, c)| c.label(name))
            .collect()
    }

    /// The caller keeps its sizes.
    pub fn component_mut(&mut self, index: usize) -> &mut Component {
        match self {
            Self::Nnet1(nnet) => &mut nnet.components[index],
            Self::Nnet2(nnet) => &mut nnet.components[index],
            Self::Nnet3(nnet) => &mut nnet.components[index].1,
        }
    }
}

/// What an acoustic model has beside its network.
#[derive(Clone, Default)]
pub struct Acoustic {
    pub transitions: TransitionModel,
    /// May be empty.
    pub priors: Vec<f32>,
}

pub struct ModelFile<N = Network> {
    pub network: N,
    pub acoustic: Option<Acoustic>,
}

impl Decode for ModelFile {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Self::decode_if(reader, None, Form::Either)
    }
}

pub enum AnyModel {
    Neural(ModelFile),
    Gmm(GmmModel),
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
            transitions => ModelFile::decode_after(transitions, reader, None, Form::Either)?
                .finite()
                .map(Self::Neural),
        }
    }
}

fn leading_transitions(reader: &mut Reader) -> Result<Option<TransitionModel>> {
    reader
        .sees("<TransitionModel>")?
        .then(|| TransitionModel::decode(reader))
        .transpose()
}

impl ModelFile {
    fn read_if(name: &str, wanted: Family, form: Form) -> Result<Self> {
        io::read_with(name, |reader| Self::decode_if(reader, Some(wanted), form))
    }

    fn decode_if(reader: &mut Reader, wanted: Option<Family>, form: Form) -> Result<Self> {
        Self::decode_after(leading_transitions(reader)?, reader, wanted, form)?.finite()
    }

    /// Of Kaldi's families, only nnet1 refuses NaN parameters.
    fn finite(self) -> Result<Self> {
        if let Network::Nnet1(nnet) = &self.network {
            nnet.check_finite()?;
        }
        Ok(self)
    }

    /// Reads what follows the transition model, if there is one, and accepts any values as parameters.
    pub fn decode_after(
        transitions: Option<TransitionModel>,
        reader: &mut Reader,
        wanted: Option<Family>,
        form: Form,
    ) -> Result<Self> {
        let is_acoustic = transitions.is_some();
        let (kind, next) = (reader.kind_ahead()?, reader.peek()?);
        let family = match kind {
            Some(FileKind::Nnet2) => Some(Family::Nnet2),
            Some(FileKind::Nnet3) => Some(Family::Nnet3),
            _ if is_acoustic => None,
            Some(FileKind::Nnet1) => Some(Family::Nnet1),
            // The oldest networks have no opening token, and an empty file is an empty feature transform.
            _ if nnet1::is_marker(&reader.peek_token()?) => Some(Family::Nnet1),
            None if wanted == Some(Family::Nnet1) && matches!(next, None | Some(b'<')) => wanted,
            _ => None,
        };
        let fits = wanted.is_none_or(|wanted| family == Some(wanted))
            && (form == Form::Either || is_acoustic == (form == Form::Acoustic));
        let network = match family.filter(|_| fits) {
            Some(Family::Nnet1) => Network::Nnet1(nnet1::Nnet::decode(reader)?),
            Some(Family::Nnet2) => Network::Nnet2(nnet2::Nnet::decode(reader)?),
            Some(Family::Nnet3) => Network::Nnet3(nnet3::Nnet::decode(reader)?),
            None => {
                return Err(wrong_kind(
                    reader,
                    (wanted, form),
                    (family, is_acoustic, kind),
                ));
            }
        };
        let acoustic = |transitions| {
            if let Network::Nnet3(_) = network {
                // The stored context is not trusted; it is worked out again when it is needed.
                for token in ["<LeftContext>", "<RightContext>"] {
                    reader.expect(token)?;
                    reader.int()?;
                }
                reader.expect("<Priors>")?;
            }
            Ok(Acoustic {
                transitions,
                priors: reader.vector()?,
            })
        };
        Ok(Self {
            acoustic: transitions.map(acoustic).transpose()?,
            network,
        })
    }

    pub fn write(&self, name: &str, encoding: Encoding) -> Result<()> {
        let context = match (&self.network, &self.acoustic) {
            (Network::Nnet3(nnet), Some(_)) => Some(nnet.context()?),
            _ => None,
        };
        io::write_with(name, encoding, |writer| {
            self.acoustic
                .iter()
                .for_each(|acoustic| acoustic.transitions.encode(writer));
            match &self.network {
                Network::Nnet1(nnet) => nnet.encode(writer),
                Network::Nnet2(nnet) => nnet.encode(writer),
                Network::Nnet3(nnet) => nnet.encode(writer),
            }
            if let Some((left, right)) = context {
                writer.token("<LeftContext>");
                writer.count(left);
                writer.token("<RightContext>");
                writer.count(right);
                writer.token("<Priors>");
            }
            self.acoustic
                .iter()
                .for_each(|acoustic| writer.vector(&acoustic.priors));
        })
    }
}

fn wrong_kind(
    reader: &mut Reader,
    wanted: (Option<Family>, Form),
    found: (Option<Family>, bool, Option<FileKind>),
) -> Error {
    let wanted = match wanted {
        (None, _) => "a neural network",
        (Some(Family::Nnet1), _) => "an nnet1 network",
        (Some(Family::Nnet2), Form::Raw) => "a raw nnet2 network",
        (Some(Family::Nnet2), _) => "an nnet2 acoustic model, which begins with a transition model",
        (Some(Family::Nnet3), Form::Acoustic) => {
            "an nnet3 acoustic model, which begins with a transition model"
        }
        (Some(Family::Nnet3), _) => "an nnet3 network",
    };
    let found = match found {
        (Some(Family::Nnet1), ..) => FileKind::Nnet1.description(),
        (Some(Family::Nnet2), true, _) => {
            "an nnet2 acoustic model, which nnet-am-compute, nnet-am-copy and nnet-am-info read"
        }
        (Some(Family::Nnet3), true, _) => {
            "an nnet3 acoustic model, which nnet3-compute, nnet3-am-copy and nnet3-am-info read"
        }
        (_, true, Some(FileKind::Gmm)) => {
            "a GMM acoustic model, which gmm-compute-likes, gmm-copy and gmm-info read"
        }
        (_, true, _) if matches!(reader.peek(), Ok(None)) => {
            "a transition model alone, which hmm-info reads (nnet1 keeps its network beside it, in final.nnet)"
        }
        (_, false, Some(kind)) => kind.description(),
        _ => return reader.expected(wanted),
    };
    error!("expected {wanted}").with_hint(format_args!("this is {found}"))
}

macro_rules! typed_files {
    ($($family:ident($nnet:ty)),*) => {$(
        impl ModelFile<$nnet> {
            pub fn open(name: &str, form: Form) -> Result<Self> {
                match ModelFile::read_if(name, Family::$family, form)? {
                    ModelFile { network: Network::$family(network), acoustic } => Ok(Self { network, acoustic }),
                    _ => unreachable!("no other family is read"),
                }
            }

            pub fn save(self, name: &str, encoding: Encoding) -> Result<()> {
                ModelFile { network: Network::$family(self.network), acoustic: self.acoustic }.write(name, encoding)
            }
        }
    )*};
}
typed_files!(Nnet2(nnet2::Nnet), Nnet3(nnet3::Nnet));

impl<N> ModelFile<N> {
    pub fn priors(&self) -> &[f32] {
        self.acoustic
            .as_ref()
            .map_or(&[], |acoustic| &acoustic.priors)
    }

    /// Drops priors that no longer fit the network's output, and says whether it did.
    pub fn fit_priors(&mut self, outputs: usize) -> bool {
        let misfit = self
            .acoustic
            .as_mut()
            .filter(|acoustic| ![0, outputs].contains(&acoustic.priors.len()));
        misfit.map(|acoustic| acoustic.priors.clear()).is_some()
    }
}

impl nnet1::Nnet {
    pub fn open(name: &str) -> Result<Self> {
        match ModelFile::read_if(name, Family::Nnet1, Form::Raw)?.network {
            Network::Nnet1(nnet) => Ok(nnet),
            _ => unreachable!("no other family is read"),
        }
    }
}
