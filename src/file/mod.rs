//! A model as data: [`ModelFile`], which is one type for all families.

mod describe;
mod edit;
mod weights;

use std::fmt;
use std::io::{Read, Write};
use std::path::Path;

pub use describe::{ComponentInfo, Family};
pub use edit::Edit;
pub use weights::Weight;

use crate::error::{Error, Result, error};
use crate::io::options::Value;
use crate::io::{self, Context, Decode, Encode, Encoding, Reader, Writer};
use crate::model::{AnyModel, Expected, Network, NetworkFile, hmm};

/// A model as its file stores it: an nnet1, nnet2 or nnet3 network or acoustic model, or a GMM.
///
/// It can be described, edited, upgraded, exported and written. [`Model::new`](crate::Model::new) makes it ready to
/// run. Clones share their weight matrices until one of them is changed.
///
/// The calls here that take a path never run a command. For Kaldi's extended file names, use [`Context::read`] and
/// [`Context::write`].
///
/// ```
/// use jebena::io::Encoding;
/// use jebena::{Family, ModelFile};
///
/// let file = ModelFile::read("testdata/nnet1/dnn.nnet")?;
/// assert_eq!(file.family(), Family::Nnet1);
/// let text = file.to_bytes(Encoding::Text)?;
/// assert!(text.starts_with(b"<Nnet>"));
/// # Ok::<(), jebena::Error>(())
/// ```
#[derive(Clone)]
pub struct ModelFile {
    pub(crate) model: AnyModel,
    /// Where it was read from, for messages.
    name: Option<String>,
}

impl ModelFile {
    /// Reads a model of any family, in text or binary.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        io::read_path(path.as_ref())
    }

    /// Reads a model from the bytes of its file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        io::read_bytes(bytes)
    }

    /// Reads `reader` to its end, and takes the model from those bytes.
    pub fn from_reader(mut reader: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        reader
            .read_to_end(&mut bytes)
            .map_err(|cause| Error::system("read the model", cause))?;
        io::read_bytes(bytes)
    }

    /// Writes the model in its family's format. A file that exists is replaced only once the new one is whole.
    pub fn write(&self, path: impl AsRef<Path>, encoding: Encoding) -> Result<()> {
        io::write_path(path.as_ref(), self, encoding)
    }

    /// The bytes that [`write`](Self::write) would write.
    pub fn to_bytes(&self, encoding: Encoding) -> Result<Vec<u8>> {
        io::to_bytes(self, encoding)
    }

    /// Sends those bytes to `writer`.
    pub fn write_to(&self, mut writer: impl Write, encoding: Encoding) -> Result<()> {
        let bytes = self.to_bytes(encoding)?;
        writer
            .write_all(&bytes)
            .map_err(|cause| Error::system("write the model", cause))
    }

    /// Rewrites whatever today's Kaldi cannot read, as `jebena upgrade` does. Returns a sentence for each change.
    ///
    /// Fails, and changes nothing, if a component has no equivalent today.
    pub fn upgrade(&mut self) -> Result<Vec<String>> {
        let mut changes = Vec::new();
        let upgrade = |model: &mut AnyModel| match model {
            AnyModel::Gmm(_) => Ok(()),
            AnyModel::Neural(file) => match &mut file.network {
                Network::Nnet1(nnet) => nnet.upgrade(&mut changes),
                Network::Nnet2(nnet) => nnet.upgrade(&mut changes),
                Network::Nnet3(nnet) => {
                    nnet.upgrade(&mut changes);
                    Ok(())
                }
            },
        };
        self.change(upgrade).map_err(|error| self.blame(error))?;
        Ok(changes)
    }

    /// Reads a network of the `expected` kind. For any other kind, the error says which tools read
    /// it.
    pub(crate) fn read_expecting(
        context: &Context,
        name: &str,
        expected: Expected,
    ) -> Result<Self> {
        context.read_with(name, |reader| {
            let model = AnyModel::Neural(NetworkFile::decode_expecting(reader, expected)?);
            Ok(Self {
                model,
                name: Some(reader.name().to_owned()),
            })
        })
    }

    /// Reads a model for a tool that takes only GMMs.
    pub(crate) fn read_gmm(context: &Context, name: &str) -> Result<Self> {
        context.read_with(name, |reader| {
            Ok(Self {
                model: AnyModel::Gmm(Decode::decode(reader)?),
                name: Some(reader.name().to_owned()),
            })
        })
    }

    /// The network alone, if it is of the family that `select` picks.
    pub(crate) fn into_network<N>(self, select: fn(Network) -> Option<N>) -> Result<N> {
        let family = self.family();
        self.consume(|model| {
            let network = match model {
                AnyModel::Neural(file) => select(file.network),
                AnyModel::Gmm(_) => None,
            };
            network.ok_or_else(|| {
                error!(
                    "expected a network of another family, but this is {}",
                    family.with_article()
                )
            })
        })
    }

    /// The neural network, with whatever an acoustic model has beside it.
    pub(crate) fn neural(&self) -> Result<&NetworkFile> {
        match &self.model {
            AnyModel::Neural(file) => Ok(file),
            AnyModel::Gmm(_) => {
                Err(self.blame(Error::new("expected a neural network, but this is a GMM")))
            }
        }
    }

    /// Runs `change` on a copy, so that a failure leaves the model as it was.
    fn change(&mut self, change: impl FnOnce(&mut AnyModel) -> Result<()>) -> Result<()> {
        let mut model = self.model.clone();
        change(&mut model)?;
        self.model = model;
        Ok(())
    }

    /// Hands the model over to `work`, whose error gains the file's name.
    pub(crate) fn consume<T>(self, work: impl FnOnce(AnyModel) -> Result<T>) -> Result<T> {
        work(self.model).map_err(|error| in_named_file(error, self.name.as_deref()))
    }

    /// Adds the name of the model's file to an error.
    pub(crate) fn blame(&self, error: Error) -> Error {
        in_named_file(error, self.name.as_deref())
    }
}

fn in_named_file(error: Error, name: Option<&str>) -> Error {
    match name {
        Some(name) => error.in_file(name),
        None => error,
    }
}

/// Wraps a model that was built in memory, and so has no file name for its errors.
pub(crate) fn unnamed(file: NetworkFile) -> ModelFile {
    ModelFile {
        model: AnyModel::Neural(file),
        name: None,
    }
}

/// The same for a raw network, which has no transition model or priors.
pub(crate) fn raw(network: Network) -> ModelFile {
    unnamed(NetworkFile {
        network,
        acoustic: None,
    })
}

impl Decode for ModelFile {
    fn decode(reader: &mut Reader) -> Result<Self> {
        Ok(Self {
            model: AnyModel::decode(reader)?,
            name: Some(reader.name().to_owned()),
        })
    }
}

impl Encode for ModelFile {
    fn encode(&self, writer: &mut Writer) {
        match &self.model {
            AnyModel::Neural(file) => file.encode(writer),
            AnyModel::Gmm(model) => model.encode(writer),
        }
    }
}

impl fmt::Debug for ModelFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ModelFile")
            .field("name", &self.name)
            .field("family", &self.family())
            .finish_non_exhaustive()
    }
}

/// Lets an option hold a model, which is read from the file that the option names. Only
/// `feature_transform` does, so the model must be an nnet1 network.
impl Value for Option<ModelFile> {
    fn set(&mut self, name: &str, context: &Context) -> Result<()> {
        *self = match name {
            "" => None,
            _ => Some(ModelFile::read_expecting(context, name, Expected::Nnet1)?),
        };
        Ok(())
    }

    fn show(&self) -> String {
        match self {
            Some(file) => format!("{file:?}"),
            None => String::new(),
        }
    }

    fn reads_file(&self) -> bool {
        true
    }
}

/// The HMM's transitions, with which every acoustic model's file begins. They map the arcs of a decoding graph to
/// the outputs of the model.
///
/// [`Context::read`] takes one from any acoustic model, or from the `final.mdl` that lies beside an nnet1 network.
#[derive(Clone)]
pub struct TransitionModel(pub(crate) hmm::TransitionModel);

impl Decode for TransitionModel {
    fn decode(reader: &mut Reader) -> Result<Self> {
        hmm::TransitionModel::decode(reader).map(Self)
    }
}

impl Encode for TransitionModel {
    fn encode(&self, writer: &mut Writer) {
        self.0.encode(writer);
    }
}

impl fmt::Debug for TransitionModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransitionModel")
            .field("pdfs", &self.0.pdfs())
            .finish_non_exhaustive()
    }
}
