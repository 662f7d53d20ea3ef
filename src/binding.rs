//! What the Python package needs beyond the public API. The two are released together, so this may change freely.

use std::path::Path;

use clap::{Args, ValueEnum};

use crate::error::{Cause, Error, Result, bail, error};
use crate::export;
use crate::graph::Framing;
use crate::io::options::{self, Others};
pub use crate::io::scope::Scope;
pub use crate::io::snapshot::Files;
use crate::io::{self, Encoding, Key, TableLookup, snapshot};
pub use crate::matrix::Object;
use crate::matrix::{Device, Matrix};
use crate::model::{AnyModel, ModelFile, Network};
use crate::ops::PrecisionName;
use crate::pipeline::{Choices, FolderOptions, FrontEnd, IvectorInput, Model, ModelFolder, Recipe};

/// What chooses an exception's type.
pub enum Fault {
    /// With its `errno`.
    System(i32),
    Pipe,
    Other,
}

pub fn fault(error: &Error) -> Fault {
    match error.cause() {
        Cause::System(number) => Fault::System(number),
        Cause::ClosedStdout => Fault::System(libc::EPIPE),
        Cause::Pipe => Fault::Pipe,
        _ => Fault::Other,
    }
}

pub fn keys(table: &mut TableLookup<Object>) -> Result<Vec<Key>> {
    table.keys()
}

pub struct Request {
    /// A model file or folder.
    pub name: String,
    /// In Kaldi's spelling.
    pub options: Vec<String>,
    pub device: String,
    pub threads: usize,
    pub precision: String,
}

#[derive(Args)]
struct FileOptions {
    #[command(flatten)]
    choices: Choices,
    #[arg(long)]
    frames_per_chunk: Option<usize>,
}

/// What a request's files turn out to hold.
struct Opened {
    kind: &'static str,
    front_end: Option<FrontEnd>,
    recipe: Recipe,
}

impl Request {
    fn is_folder(&self) -> bool {
        snapshot::is_folder(Path::new(&self.name))
    }

    fn open(&self) -> Result<Opened> {
        if self.is_folder() {
            let mut options = FolderOptions::default();
            for word in &self.options {
                match word.strip_prefix("--output-node=") {
                    Some(node) => options.output_node = Some(node.to_owned()),
                    None => options.feature_options.push(word.clone()),
                }
            }
            let (front_end, recipe) = FrontEnd::open(Path::new(&self.name), &options)?;
            return Ok(Opened {
                kind: "nnet3 folder",
                front_end: Some(front_end),
                recipe,
            });
        }
        let words = Vec::from_iter(self.options.iter().map(String::as_str));
        let FileOptions {
            mut choices,
            frames_per_chunk,
        } = options::parse(&words, Others::Refused)?;
        choices.nnet3.frames_per_chunk = frames_per_chunk;
        let model: AnyModel = io::read(&self.name)?;
        let kind = match &model {
            AnyModel::Gmm(_) => "GMM",
            AnyModel::Neural(ModelFile {
                network: Network::Nnet1(_),
                ..
            }) => "nnet1",
            AnyModel::Neural(ModelFile {
                network: Network::Nnet2(_),
                ..
            }) => "nnet2",
            AnyModel::Neural(ModelFile {
                network: Network::Nnet3(_),
                ..
            }) => "nnet3",
        };
        let recipe = choices
            .any_recipe(model)
            .map_err(|error| error.in_file(&self.name))?;
        Ok(Opened {
            kind,
            front_end: None,
            recipe,
        })
    }
}

pub struct Inputs {
    pub features: Matrix,
    pub ivectors: Option<Matrix>,
    /// 0 if the i-vectors are a single one.
    pub period: usize,
}

/// A model with the bytes of its files, from which every other form of it is made.
pub struct Loaded {
    request: Request,
    files: Files,
    pub kind: &'static str,
    pub device: Device,
    pub model: Model,
    folder: Option<ModelFolder>,
}

/// A parameter's name, shape and values.
pub type Weight = (String, Vec<usize>, Vec<f32>);

impl Loaded {
    /// With `files`, nothing is read from the disk.
    pub fn open(request: Request, files: Option<Files>) -> Result<Self> {
        let precision = PrecisionName::from_str(&request.precision, true).map_err(|_| {
            error!(
                "the precision must be f32, bf16, int8 or f16, not {}",
                request.precision
            )
        })?;
        let device = Device::named(&request.device, request.threads)?;
        let (opened, files) = match files {
            Some(files) => (snapshot::replay(&files, || request.open()), files),
            None => snapshot::record(|| request.open()),
        };
        let Opened {
            kind,
            front_end,
            recipe,
        } = opened?;
        let model = Model::from_recipe(recipe, &device, precision.into())
            .map_err(|error| error.in_file(&request.name))?;
        let folder = front_end.map(|front_end| ModelFolder {
            front_end,
            model: model.clone(),
        });
        Ok(Self {
            request,
            files,
            kind,
            device,
            model,
            folder,
        })
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    pub fn folder(&self) -> Result<&ModelFolder> {
        let lack = || {
            error!("only a model folder knows how to make features of audio")
                .in_file(&self.request.name)
        };
        self.folder.as_ref().ok_or_else(lack)
    }

    /// Whether an utterance's output is one row.
    pub fn is_embedding(&self) -> bool {
        matches!(self.model.cutter.framing(), Framing::Embedding { .. })
    }

    pub fn compute(&self, utterances: Vec<Inputs>) -> Result<Vec<Matrix>> {
        self.model.score_all(utterances.into_iter().map(
            |Inputs {
                 features,
                 ivectors,
                 period,
             }| {
                let ivectors = ivectors.map_or(IvectorInput::None, |rows| match period {
                    0 => IvectorInput::Fixed(rows.into_vec()),
                    _ => IvectorInput::Online(rows, period),
                });
                (features, ivectors)
            },
        ))
    }

    fn model_file(&self) -> Result<AnyModel> {
        snapshot::replay(&self.files, || match self.request.is_folder() {
            true => io::read(&FrontEnd::model_name(Path::new(&self.request.name))?),
            false => io::read(&self.request.name),
        })
    }

    pub fn weights(&self) -> Result<Vec<Weight>> {
        let AnyModel::Neural(model) = self.model_file()? else {
            bail!("only a neural network has named weights")
        };
        Ok(export::weights(&model)?
            .into_iter()
            .map(|one| (one.name, one.shape, one.values.into_owned()))
            .collect())
    }

    pub fn save(&self, name: &str, encoding: Encoding) -> Result<()> {
        match self.model_file()? {
            AnyModel::Neural(model) => model.write(name, encoding),
            AnyModel::Gmm(model) => io::write(name, &model, encoding),
        }
    }

    pub fn to_onnx(&self, name: &str) -> Result<()> {
        let recipe = snapshot::replay(&self.files, || self.request.open())?.recipe;
        export::write_bytes(
            name,
            &export::to_onnx(recipe).map_err(|error| error.in_file(&self.request.name))?,
        )
    }
}
