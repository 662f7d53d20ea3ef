//! Makes an [`Aligner`] from a model folder of any layout.

use std::path::Path;
use std::sync::Arc;

use super::acoustics::Acoustics;
use super::graphs::Graphs;
use super::phones::{self, SpecialNames};
use super::quality::PhoneScorer;
use super::{Aligner, AlignerOptions, Shared, mfa};
use crate::cpu::Cpu;
use crate::error::{Error, Result, error};
use crate::features::{AddedPitch, FeatureExtractor};
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::check_values;
use crate::lexicon::{Dictionary, GraphCompiler, GraphOptions, Lexicon, PhoneSet, SilenceModel};
use crate::log::warning;
use crate::matrix::{Backend, Device};
use crate::model::AnyModel;
use crate::model::gmm::GmmModel;
use crate::model::hmm::TransitionModel;
use crate::pipeline::{DecodingFolder, Folder, Layout};
use crate::search::{AlignOptions, ForcedAligner};

/// Where a folder may have its tree.
const TREES: [&str; 3] = ["tree", "am/tree", "graph/tree"];

/// What a folder holds for alignment, whatever its layout.
pub struct Opened {
    pub files: Folder,
    pub features: FeatureExtractor,
    pub pitch: AddedPitch,
    pub acoustics: Acoustics,
    pub transitions: TransitionModel,
    /// An error says why the phones have no names. A decoding graph can do without them.
    pub phones: Result<PhoneSet>,
    pub special_names: SpecialNames,
    pub silence: SilenceModel,
    pub scales: Scales,
}

/// The weights of the acoustic model, and of staying in a state of an HMM.
#[derive(Clone, Copy)]
pub struct Scales {
    acoustic: f32,
    self_loop: f32,
}

impl Scales {
    /// Those of Kaldi's recipes and of the Montreal Forced Aligner.
    pub const USUAL: Self = Self {
        acoustic: 0.1,
        self_loop: 0.1,
    };
    const CHAIN: Self = Self {
        acoustic: 1.0,
        self_loop: 1.0,
    };
}

pub fn aligner(
    path: &Path,
    dictionary: Option<Dictionary>,
    device: &Device,
    options: &AlignerOptions,
    context: &Context,
) -> Result<Aligner> {
    check_values(&mut options.clone())?;
    let name = path.to_string_lossy();
    let in_model = |error: Error| error.in_file(&name);
    let context = context.clone().allow_pipes(false);
    let opened = open_folder(path, device, options, &context).map_err(in_model)?;
    let search = search_for(&opened, options)?;
    let workers = match device.backend() {
        Backend::Cpu(cpu) => Cpu::new(cpu.isa, cpu.threads),
        #[cfg(feature = "cuda")]
        Backend::Gpu(_) => Cpu::new(crate::cpu::Isa::chosen()?, 0),
    };

    let graphs = match dictionary {
        Some(dictionary) => graphs_of_dictionary(&opened, dictionary),
        None => Graphs::of_folder(&opened.files),
    };
    let graphs = graphs.map_err(in_model)?;
    let mut acoustics = opened.acoustics;
    let phones = match opened.phones {
        Ok(phones) => Some(phones),
        Err(error) if options.gop => return Err(in_model(error)),
        Err(error) => {
            warning!("{}, so words come without their phones", in_model(error));
            None
        }
    };
    let mut gop = None;
    if let Some(phones) = &phones {
        let non_speech = opened.special_names.all(phones);
        if options.gop {
            gop = Some(PhoneScorer::new(&acoustics.ids, phones, &non_speech)?);
        }
        acoustics.non_speech.phones = non_speech;
    }
    Ok(Aligner {
        shared: Arc::new(Shared {
            name: name.into_owned(),
            pitch: opened.pitch,
            acoustics,
            graphs,
            search,
            phones,
            gop,
            workers,
        }),
        features: opened.features,
        interrupt: Interrupt::default(),
    })
}

fn open_folder(
    path: &Path,
    device: &Device,
    options: &AlignerOptions,
    context: &Context,
) -> Result<Opened> {
    let layout_of = |folder: &Folder| match mfa::find(folder) {
        Some(_) => Some(Layout::Experiment),
        None => folder.layout_or_experiment(),
    };
    let (folder, _) = Folder::open(path, context, layout_of)?;
    match mfa::find(&folder) {
        Some(files) => mfa::open(files, options),
        None => open_kaldi(DecodingFolder::read(path, context)?, device, options),
    }
}

/// Opens a Vosk folder, or one of Kaldi's.
fn open_kaldi(folder: DecodingFolder, device: &Device, options: &AlignerOptions) -> Result<Opened> {
    let transforms = folder.transforms()?;
    let files = folder.files;
    let transitions = folder.transitions.0;
    let mut contents = folder.contents;
    let spectrum = contents.features.spectrum_mut();
    spectrum.allow_downsample = true;
    spectrum.allow_upsample = true;
    let features = FeatureExtractor::new(contents.features.clone())?;
    let pitch = contents.pitch.clone();
    pitch.check(&features)?;

    contents.options.frame_subsampling_factor = contents.likely_subsampling();
    let is_chain =
        contents.options.frame_subsampling_factor > 1 || contents.model.looks_like_chain();
    let acoustics = match contents.model.model {
        // That is the model for unknown speakers, if the folder has two.
        AnyModel::Gmm(unadapted) if files.has("final.alimdl") => {
            let model: GmmModel = files.context.read(&files.require(&["final.mdl"])?)?;
            Acoustics::of_gmm(
                &features,
                &pitch,
                transforms,
                model,
                Some(unadapted),
                options,
            )?
        }
        AnyModel::Gmm(model) => {
            Acoustics::of_gmm(&features, &pitch, transforms, model, None, options)?
        }
        AnyModel::Neural(_) => {
            contents.options.precision = options.precision;
            Acoustics::of_network(&features, transforms, contents, &transitions, device)?
        }
    };
    let table = files.require(&Folder::PHONE_TABLES);
    Ok(Opened {
        phones: table.and_then(|name| phones::read(&files.context, &name, transitions.topology())),
        special_names: SpecialNames::of_kaldi(),
        silence: SilenceModel::default(),
        scales: if is_chain {
            Scales::CHAIN
        } else {
            Scales::USUAL
        },
        files,
        features,
        pitch,
        acoustics,
        transitions,
    })
}

fn search_for(opened: &Opened, options: &AlignerOptions) -> Result<ForcedAligner> {
    let has_retry = options.retry_beam > options.beam;
    let search = AlignOptions {
        acoustic_scale: opened.scales.acoustic,
        transition_scale: 1.0,
        self_loop_scale: opened.scales.self_loop,
        beam: options.beam,
        retry_beam: if has_retry { options.retry_beam } else { 0.0 },
        careful: false,
    };
    ForcedAligner::new(&opened.acoustics.ids, &search)
}

fn graphs_of_dictionary(opened: &Opened, dictionary: Dictionary) -> Result<Graphs> {
    let files = &opened.files;
    let needed = |error: Error| {
        let hint = if Graphs::are_in(files) {
            "a dictionary needs it, but the folder's own graph can align without either"
        } else {
            "a dictionary needs it"
        };
        error.with_hint(hint)
    };
    let tree_name = files.require(&TREES).map_err(needed)?;
    let phones = match &opened.phones {
        Ok(phones) => phones,
        Err(problem) => return Err(needed(error!("{problem}"))),
    };
    let tree = files.context.read(&tree_name)?;
    let compiler = GraphCompiler::new(tree, &opened.transitions, &[], &GraphOptions::default());
    let special = opened.special_names.find(phones);
    Ok(Graphs::of_lexicon(
        Lexicon::new(dictionary, phones, special, opened.silence)?,
        compiler.map_err(|error| error.in_file(&tree_name))?,
    ))
}
