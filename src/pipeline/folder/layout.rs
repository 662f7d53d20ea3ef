//! Finds the model folder at a path and tells its layout, or says what is there instead.

use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result, bail, error, excerpt};
use crate::io::options::Options;
use crate::io::{Context, FileKind};

/// The ways in which a folder's files are arranged.
#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// `am/final.mdl`, with the configs in `conf/`.
    Vosk,
    /// Vosk's older layout: `final.mdl` and `mfcc.conf` side by side, and no decoder's config.
    VoskFlat,
    /// What Kaldi's `prepare_online_decoding.sh` makes. Its decoder's config names the other files.
    KaldiOnline { config: &'static str },
    /// Where a Kaldi recipe has trained a model. Only a recogniser reads it.
    #[cfg(feature = "search")]
    Experiment,
}

/// The decoder's config in a Kaldi online folder of nnet3, and in one of nnet2.
const ONLINE_CONFIGS: [&str; 2] = ["conf/online.conf", "conf/online_nnet2_decoding.conf"];

impl Layout {
    pub fn description(self) -> &'static str {
        match self {
            Self::Vosk => "Vosk",
            Self::VoskFlat => "Vosk, flat",
            Self::KaldiOnline { .. } => "Kaldi online",
            #[cfg(feature = "search")]
            Self::Experiment => "Kaldi experiment",
        }
    }
}

/// A folder among the files of a context, which may be in a zip file.
#[derive(Clone)]
pub struct Folder {
    path: PathBuf,
    /// False if there is no real folder, so that names in configs count as they are written.
    relocates: bool,
    pub context: Context,
}

impl Folder {
    /// Where a folder may have the names of its phones.
    pub const PHONE_TABLES: [&'static str; 4] = [
        "phones.txt",
        "graph/phones.txt",
        "lang/phones.txt",
        "am/phones.txt",
    ];

    pub fn at(path: impl Into<PathBuf>, context: &Context) -> Self {
        Self {
            path: path.into(),
            relocates: true,
            context: context.clone(),
        }
    }

    /// Stands in for the folder of a config whose names are to be taken as they are.
    pub fn nowhere(context: &Context) -> Self {
        Self {
            relocates: false,
            ..Self::at("", context)
        }
    }

    /// Finds the model folder that `path` is or holds. `path` is a folder or a zip file.
    /// `layout_of` tells a model folder from any other.
    pub fn open(
        path: &Path,
        context: &Context,
        layout_of: fn(&Self) -> Option<Layout>,
    ) -> Result<(Self, Layout)> {
        let top = Self::at_folder_or_zip(path, context)?;
        if let Some(layout) = layout_of(&top) {
            return Ok((top, layout));
        }

        // Unpacking a download often leaves the model one folder down.
        let mut models = Vec::new();
        for folder in top.children() {
            if let Some(layout) = layout_of(&folder) {
                models.push((folder, layout));
            }
        }
        if let [(first, _), (second, _), ..] = &models[..] {
            bail!(
                "it holds {} model folders, such as {} and {}; name one",
                models.len(),
                first.shown_path(),
                second.shown_path()
            );
        }
        models.pop().ok_or_else(|| top.no_model())
    }

    /// The folder at `path`, or the top of the zip file there.
    pub fn at_folder_or_zip(path: &Path, context: &Context) -> Result<Self> {
        if context.is_folder(path) {
            Ok(Self::at(path, context))
        } else if context.is_zip(path) {
            Ok(Self::at(path, &context.with_zip(path)?))
        } else {
            Err(not_a_folder(path, context))
        }
    }

    /// The defaults, changed by the folder's config `name`.
    pub fn config<O: Options + Default>(&self, name: &str) -> Result<O> {
        super::config::from_config(&self.require(&[name])?, &self.context)
    }

    /// Where a folder has the files of several layouts, Vosk's current one wins if it is complete.
    pub fn layout(&self) -> Option<Layout> {
        let has_vosk_model = self.has("am/final.mdl");
        if has_vosk_model && self.has("conf/model.conf") {
            return Some(Layout::Vosk);
        }
        if let Some(config) = ONLINE_CONFIGS.into_iter().find(|config| self.has(config)) {
            return Some(Layout::KaldiOnline { config });
        }
        if has_vosk_model {
            // Reading it will name the config that is missing.
            return Some(Layout::Vosk);
        }
        let is_flat = self.has("final.mdl") && (self.has("mfcc.conf") || self.has("fbank.conf"));
        is_flat.then_some(Layout::VoskFlat)
    }

    /// As [`layout`](Self::layout), but any other folder with a `final.mdl` is an experiment's.
    #[cfg(feature = "search")]
    pub fn layout_or_experiment(&self) -> Option<Layout> {
        let is_like_experiment = || {
            let mut typical = super::experiment::TYPICAL_FILES.iter();
            typical.any(|name| self.has(name)) && !self.has("ivector/final.ie")
        };
        match self.layout() {
            Some(Layout::VoskFlat) if is_like_experiment() => Some(Layout::Experiment),
            None if self.has("final.mdl") => Some(Layout::Experiment),
            layout => layout,
        }
    }

    /// Each entry of the folder, taken as a folder. In one that is a file, nothing will be found.
    pub fn children(&self) -> Vec<Self> {
        let entries = self.context.entries(&self.path).into_iter();
        entries.map(|path| Self::at(path, &self.context)).collect()
    }

    pub fn child(&self, name: &str) -> Self {
        Self::at(self.path.join(name), &self.context)
    }

    pub fn shown_path(&self) -> String {
        excerpt(self.path.as_os_str().as_encoded_bytes())
    }

    /// The error for a folder that has no known layout.
    fn no_model(&self) -> Error {
        let error = error!(
            "expected a model folder, with Vosk's am/final.mdl or with Kaldi's conf/online.conf"
        );
        let mut candidates = vec![self.clone()];
        candidates.extend(self.children());
        for (index, folder) in candidates.iter().enumerate() {
            if let Some(contents) = folder.other_contents() {
                let subject = if index == 0 {
                    "this".to_owned()
                } else {
                    folder.shown_path()
                };
                return error.with_hint(format_args!("{subject} {contents}"));
            }
        }
        error
    }

    /// What a folder holds that is often mistaken for a model folder, in words that complete "this".
    fn other_contents(&self) -> Option<&'static str> {
        let entries = self.context.entries(&self.path);
        let has_extension = |wanted: &str| {
            let mut extensions = entries.iter().filter_map(|entry| entry.extension());
            extensions.any(|extension| extension.eq_ignore_ascii_case(wanted))
        };
        let contents = if self.has("final.ext.raw")
            || (self.has("final.raw") && self.has("extract.config"))
        {
            "is a speaker model, which gives x-vectors and no scores; nnet3-xvector-compute runs its network"
        } else if has_extension("onnx") {
            "holds an ONNX model, which needs an ONNX runtime; jebena runs Kaldi's models"
        } else if self.has("conf/online_decoding.conf") {
            "is an online folder of a GMM, whose final.mdl gmm-compute-likes runs on features"
        } else if self.has("final.mdl") {
            "has a final.mdl, but no mfcc.conf or conf/online.conf that says how to make its features"
        } else if self.has("final.ie") {
            "is an i-vector extractor, which is only one part of a model folder"
        } else if has_extension("zip") {
            "holds a zip file, which can be given in place of the folder"
        } else {
            return None;
        };
        Some(contents)
    }

    pub fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// The full name of a file in the folder, if it is there.
    pub fn find(&self, name: &str) -> Option<String> {
        self.file_name(&self.path.join(name))
    }

    /// The full name of the first of these files that is there. The error names the first.
    pub fn require(&self, names: &[&str]) -> Result<String> {
        let found = names.iter().find_map(|name| self.find(name));
        found.ok_or_else(|| error!("the folder has no {}", names[0]))
    }

    /// Finds a file that `config` names by where the folder was made.
    ///
    /// For `/old/exp/ivector/final.mat` it looks in the folder for `old/exp/ivector/final.mat`, then
    /// `exp/ivector/final.mat`, and so on, before it tries the path as written.
    pub fn relocate(&self, written: &str, config: &str) -> Result<String> {
        if !self.relocates {
            return Ok(written.to_owned());
        }
        let parts: Vec<_> = Path::new(written)
            .components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect();
        for skipped in 0..parts.len() {
            let end_of_path = PathBuf::from_iter(&parts[skipped..]);
            if let Some(name) = self.file_name(&self.path.join(end_of_path)) {
                return Ok(name);
            }
        }
        self.file_name(Path::new(written)).ok_or_else(|| {
            let shown = excerpt(written.as_bytes());
            error!("{shown} is not a file, and no end of that path leads to one in the folder")
                .in_file(config)
        })
    }

    /// The name of an ordinary file, unless it could be taken for a command.
    fn file_name(&self, path: &Path) -> Option<String> {
        let name = path.to_str()?;
        let is_usable = !name.contains('|') && self.context.is_file(name);
        is_usable.then(|| name.to_owned())
    }
}

/// The error for a path that is neither a folder nor a zip file.
fn not_a_folder(path: &Path, context: &Context) -> Error {
    let Some(head) = context.first_bytes(path, FileKind::HEAD) else {
        return error!("expected a model folder, but this is no folder");
    };
    let error = error!("expected a model folder or its zip file");
    if FileKind::is_gzip(&head) {
        return error.with_hint(
            "this is compressed with gzip: if it is a tar file, unpack it with tar -xf",
        );
    }
    if path
        .extension()
        .is_some_and(|extension| extension == "onnx")
    {
        return error.with_hint("this is an ONNX model, which needs an ONNX runtime");
    }
    match FileKind::of(&head) {
        Some(kind) => error.with_description(kind.description()),
        None => error.with_hint("this is some other file"),
    }
}
