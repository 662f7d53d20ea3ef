//! What `jebena.load` is asked to open, and the reading of it.

use std::collections::BTreeMap;

use jebena::binding::{self, NewWeight};
use jebena::io::Context;
use jebena::{FolderContents, ModelFile, ModelOptions, Options};
use pyo3::prelude::*;

/// Keyword arguments, which the Python half passes as words such as `--num-ceps=20`. Pickles hold that form.
#[derive(Clone, FromPyObject)]
#[pyo3(transparent)]
pub struct Keywords(Vec<String>);

/// One keyword argument, spelled as its caller did.
struct Keyword<'a> {
    name: String,
    value: &'a str,
}

impl Keywords {
    /// A config file comes first, so that the other keywords win.
    fn parse(&self) -> Vec<Keyword<'_>> {
        let mut keywords = Vec::new();
        for word in &self.0 {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            keywords.push(Keyword {
                name: name.trim_start_matches("--").replace('-', "_"),
                value,
            });
        }
        keywords.sort_by_key(|keyword| keyword.name != "config");
        keywords
    }

    pub fn apply(&self, options: &mut impl Options, context: &Context) -> jebena::Result<()> {
        for Keyword { name, value } in self.parse() {
            options.set(&name, value, context)?;
        }
        Ok(())
    }
}

/// What `jebena.load` was asked to open.
#[derive(Clone)]
pub struct Source {
    pub name: String,
    pub keywords: Keywords,
    /// They take the place of those in the file.
    pub weights: Vec<NewWeight>,
}

/// A source as data.
#[expect(
    clippy::large_enum_variant,
    reason = "there is one at a time, and only briefly"
)]
pub enum Contents {
    File {
        file: ModelFile,
        options: ModelOptions,
    },
    Folder {
        folder: FolderContents,
        phone_names: BTreeMap<u32, String>,
    },
}

impl Source {
    pub fn read(&self, context: &Context) -> jebena::Result<Contents> {
        let mut contents = if FolderContents::is_folder_or_zip(&self.name, context) {
            self.read_folder(context)?
        } else {
            self.read_file(context)?
        };
        binding::set_weights(contents.file_mut(), &self.weights)?;
        Ok(contents)
    }

    fn read_folder(&self, context: &Context) -> jebena::Result<Contents> {
        let (mut folder, phone_names) = binding::read_folder(&self.name, context)?;
        for Keyword { name, value } in self.keywords.parse() {
            if name == "output_node" {
                folder.select_output(value);
            } else {
                folder.features.set(&name, value, context)?;
            }
        }
        Ok(Contents::Folder {
            folder,
            phone_names,
        })
    }

    fn read_file(&self, context: &Context) -> jebena::Result<Contents> {
        let mut options = ModelOptions::default();
        self.keywords.apply(&mut options, context)?;
        let file: ModelFile = context.read(&self.name)?;
        // A config file may have given the factor too.
        let is_subsampling_given = options.frame_subsampling_factor != 1
            || self
                .keywords
                .parse()
                .iter()
                .any(|keyword| keyword.name == "frame_subsampling_factor");
        if !is_subsampling_given && !options.xvector && file.looks_like_chain() {
            log::warn!(
                target: "jebena",
                "{} looks like a chain model, which usually wants frame_subsampling_factor=3. \
                 None was given, so there is an output for every frame",
                self.name
            );
        }
        Ok(Contents::File { file, options })
    }
}

impl Contents {
    pub fn file(&self) -> &ModelFile {
        match self {
            Self::File { file, .. } => file,
            Self::Folder { folder, .. } => &folder.model,
        }
    }

    pub fn file_mut(&mut self) -> &mut ModelFile {
        match self {
            Self::File { file, .. } => file,
            Self::Folder { folder, .. } => &mut folder.model,
        }
    }

    pub fn options(&self) -> &ModelOptions {
        match self {
            Self::File { options, .. } => options,
            Self::Folder { folder, .. } => &folder.options,
        }
    }

    pub fn options_mut(&mut self) -> &mut ModelOptions {
        match self {
            Self::File { options, .. } => options,
            Self::Folder { folder, .. } => &mut folder.options,
        }
    }
}
