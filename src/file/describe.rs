//! What a [`ModelFile`] tells about itself.

use std::fmt;

use super::{ModelFile, TransitionModel};
use crate::error::Result;
use crate::model::{AnyModel, Network, NetworkFile};

/// Kaldi's kinds of acoustic model. Each has its own file format and tools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Family {
    /// The networks of `nnet-forward`.
    Nnet1,
    /// The networks of `nnet-compute` and `nnet-am-compute`.
    Nnet2,
    /// The networks of `nnet3-compute`, which include chain and x-vector models.
    Nnet3,
    /// Mixtures of diagonal Gaussians.
    Gmm,
}

/// One component of a network.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ComponentInfo {
    /// Its name in nnet3. In nnet1 and nnet2, the number that the family's info tool gives it.
    pub name: String,
    /// Kaldi's name for its type, such as `AffineComponent`.
    pub type_name: &'static str,
}

impl ModelFile {
    /// The family that the model belongs to.
    pub fn family(&self) -> Family {
        Family::of(&self.model)
    }

    /// The network's components, in the order of the file. A GMM has none.
    pub fn components(&self) -> Vec<ComponentInfo> {
        let AnyModel::Neural(file) = &self.model else {
            return Vec::new();
        };
        let components = file.network.components().into_iter();
        components
            .map(|(name, component)| ComponentInfo {
                name,
                type_name: component.name(),
            })
            .collect()
    }

    /// The transitions of an acoustic model. A raw network has none.
    pub fn transition_model(&self) -> Option<TransitionModel> {
        let transitions = match &self.model {
            AnyModel::Neural(file) => &file.acoustic.as_ref()?.transitions,
            AnyModel::Gmm(model) => &model.transitions,
        };
        Some(TransitionModel(transitions.clone()))
    }

    /// Whether the network has an input for i-vectors.
    pub fn takes_ivectors(&self) -> bool {
        match &self.model {
            AnyModel::Neural(NetworkFile {
                network: Network::Nnet3(nnet),
                ..
            }) => nnet.input_dim("ivector").is_some(),
            _ => false,
        }
    }

    /// Whether this seems to be a chain model, which is nearly always run with a `frame_subsampling_factor` of 3. No
    /// model's file holds that factor, and the default is 1.
    ///
    /// A chain model is an nnet3 model without priors that has the chain recipes' second output, `output-xent`, or
    /// their HMM topology.
    pub fn looks_like_chain(&self) -> bool {
        self.neural().is_ok_and(NetworkFile::looks_like_chain)
    }

    /// The text that Kaldi's info tool for this kind of file prints, such as `nnet3-am-info` or `gmm-info`.
    pub fn info(&self) -> Result<String> {
        self.verbose_info(0)
    }

    /// The same at a level of Kaldi's `--verbose`. From 2 on, nnet3 adds the singular values of each matrix.
    pub fn verbose_info(&self, level: i32) -> Result<String> {
        let text = match self.model.clone() {
            AnyModel::Gmm(model) => Ok(model.info()),
            AnyModel::Neural(NetworkFile { network, acoustic }) => match network {
                Network::Nnet1(nnet) => Ok(nnet.info()),
                Network::Nnet2(network) => NetworkFile { network, acoustic }.info(),
                Network::Nnet3(nnet) if acoustic.is_none() => nnet.info(level),
                Network::Nnet3(network) => NetworkFile { network, acoustic }.acoustic_info(level),
            },
        };
        text.map_err(|error| self.blame(error))
    }
}

impl Family {
    pub(crate) fn of(model: &AnyModel) -> Self {
        let AnyModel::Neural(file) = model else {
            return Self::Gmm;
        };
        match file.network {
            Network::Nnet1(_) => Self::Nnet1,
            Network::Nnet2(_) => Self::Nnet2,
            Network::Nnet3(_) => Self::Nnet3,
        }
    }

    /// How a message refers to a model of this family.
    pub(crate) fn with_article(self) -> &'static str {
        match self {
            Self::Nnet1 => "an nnet1 network",
            Self::Nnet2 => "an nnet2 network",
            Self::Nnet3 => "an nnet3 network",
            Self::Gmm => "a GMM",
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Nnet1 => "nnet1",
            Self::Nnet2 => "nnet2",
            Self::Nnet3 => "nnet3",
            Self::Gmm => "GMM",
        })
    }
}
