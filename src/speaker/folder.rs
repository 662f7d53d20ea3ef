//! Finds the parts of a speaker model in a folder.
//!
//! ```text
//! Vosk                 a Kaldi recipe, and the downloads that are made from one
//! mfcc.conf            conf/mfcc.conf, conf/vad.conf
//! final.ext.raw        exp/NETWORK/final.raw, extract.config, min_chunk_size, max_chunk_size
//! mean.vec             exp/NETWORK/BACKEND/mean.vec, transform.mat, plda      or exp/BACKEND/...
//! transform.mat
//! ```

use std::iter;
use std::path::Path;

use super::backend::{MEAN_FILE, PLDA_FILE, TRANSFORM_FILE};
use crate::error::{Result, bail, error, option_error};
use crate::features::{MfccOptions, VadOptions};
use crate::file::{Edit, ModelFile};
use crate::io::Context;
use crate::io::options::apply_words;
use crate::log::verbose;
use crate::model::Expected;
use crate::pipeline::Folder;

/// Vosk's network, which ends at the embedding.
const VOSK_NETWORK: &str = "final.ext.raw";
/// Kaldi's, which goes on to the speakers that it was trained on.
const KALDI_NETWORK: &str = "final.raw";

/// The `vad.conf` of Kaldi's x-vector recipes.
const RECIPE_VAD: [&str; 3] = [
    "--vad-energy-threshold=5.5",
    "--vad-proportion-threshold=0.12",
    "--vad-frames-context=2",
];

pub struct SpeakerFolder {
    /// The folder of the network's file.
    network: Folder,
    /// The folder above `exp`, if that is the one that was named.
    recipe: Option<Folder>,
}

impl SpeakerFolder {
    /// `path` is a folder or a zip file. It may be that of the network, that of its recipe, or the
    /// one above either.
    pub fn open(path: &Path, context: &Context) -> Result<Self> {
        let top = Folder::at_folder_or_zip(path, context)?;
        if has_network(&top) {
            return Ok(Self::alone(top));
        }
        let networks = top.children().into_iter().filter(has_network);
        let mut found: Vec<Self> = networks.map(Self::alone).collect();
        for recipe in iter::once(top.clone()).chain(top.children()) {
            let networks = recipe.child("exp").children().into_iter();
            found.extend(networks.filter(has_network).map(|network| Self {
                network,
                recipe: Some(recipe.clone()),
            }));
        }
        if let [first, second, ..] = &found[..] {
            bail!(
                "it holds {} networks, such as those of {} and {}; name one folder",
                found.len(),
                first.network.shown_path(),
                second.network.shown_path()
            );
        }
        found.pop().ok_or_else(|| {
            error!(
                "expected a speaker model, with Vosk's {VOSK_NETWORK} or Kaldi's {KALDI_NETWORK}"
            )
        })
    }

    fn alone(network: Folder) -> Self {
        Self {
            network,
            recipe: None,
        }
    }

    /// The folder that holds the config `name`.
    fn holder_of(&self, name: &str) -> Option<Folder> {
        let recipe = self.recipe.clone();
        let recipe = recipe.unwrap_or_else(|| self.network.child("../.."));
        let own = self.network.clone();
        let places = [own, self.network.child("conf"), recipe.child("conf")];
        let holder = places.into_iter().find(|place| place.has(name))?;
        verbose!("Taking {name} from {}", holder.shown_path());
        Some(holder)
    }

    pub fn mfcc(&self) -> Result<MfccOptions> {
        let Some(holder) = self.holder_of("mfcc.conf") else {
            bail!(
                "there is no mfcc.conf in the network's folder, in its conf/, or in the recipe's"
            );
        };
        holder.config("mfcc.conf")
    }

    pub fn vad(&self) -> Result<VadOptions> {
        let mut options = VadOptions::default();
        match self.holder_of("vad.conf") {
            Some(holder) => options = holder.config("vad.conf")?,
            None => apply_words(&mut options, &RECIPE_VAD, &self.network.context)?,
        }
        options.check().map_err(|error| error.in_file("vad.conf"))?;
        Ok(options)
    }

    /// The network, with the embedding as its output.
    pub fn read_network(&self) -> Result<ModelFile> {
        let context = &self.network.context;
        let name = self.network.require(&[VOSK_NETWORK, KALDI_NETWORK])?;
        let mut file = ModelFile::read_expecting(context, &name, Expected::Nnet3)?;
        if !self.is_vosk()
            && let Some(config) = self.network.find("extract.config")
        {
            let edit = Edit::Config {
                text: context.read_lines(&config)?.join("\n"),
                context: context.clone(),
            };
            file.edit(edit).map_err(|error| error.in_file(&config))?;
        }
        Ok(file)
    }

    /// The number in a file such as `min_chunk_size`, if the file is there.
    pub fn frames_in(&self, name: &str) -> Result<Option<usize>> {
        let Some(name) = self.network.find(name) else {
            return Ok(None);
        };
        let text = self.network.context.read_lines(&name)?.join(" ");
        match text.trim().parse() {
            Ok(frames) if frames > 0 => Ok(Some(frames)),
            _ => Err(error!("expected a number of frames, of 1 or more").in_file(&name)),
        }
    }

    fn is_vosk(&self) -> bool {
        self.network.has(VOSK_NETWORK)
    }

    /// The back end's folder, if there is one. `chosen` is a path, or the name of one of those that
    /// lie in the network's folder or beside it.
    pub fn backend(&self, chosen: Option<&Path>) -> Result<Option<Folder>> {
        if let Some(chosen) = chosen {
            return self.chosen_backend(chosen).map(Some);
        }
        if self.is_vosk() {
            self.network.require(&[TRANSFORM_FILE])?;
        }
        if self.is_vosk() || self.network.has(MEAN_FILE) || self.network.has(PLDA_FILE) {
            return Ok(Some(self.network.clone()));
        }
        // Each run of extract_xvectors.sh leaves a mean, so only a PLDA marks a back end.
        let mut found = self.network.children();
        found.extend(self.experiments().iter().flat_map(Folder::children));
        found.retain(|folder| folder.has(PLDA_FILE));
        if let [first, second, ..] = &found[..] {
            return Err(option_error!(
                "it has {} PLDAs, such as those of {} and {}; name one folder with `backend`",
                found.len(),
                first.shown_path(),
                second.shown_path()
            ));
        }
        Ok(found.pop())
    }

    fn experiments(&self) -> Option<Folder> {
        Some(self.recipe.as_ref()?.child("exp"))
    }

    fn chosen_backend(&self, chosen: &Path) -> Result<Folder> {
        let name = chosen.to_string_lossy();
        let mut places = vec![Folder::at(chosen, &self.network.context)];
        places.push(self.network.child(&name));
        places.extend(self.experiments().map(|folder| folder.child(&name)));
        let found = places.into_iter().find(|place| place.has(MEAN_FILE));
        found.ok_or_else(|| {
            option_error!("`backend` is {name}, which is no folder with {MEAN_FILE}")
        })
    }
}

fn has_network(folder: &Folder) -> bool {
    folder.has(VOSK_NETWORK) || folder.has(KALDI_NETWORK)
}
