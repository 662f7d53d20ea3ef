//! All that recognisers share.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::graph::{self, Graph};
use super::options::DecoderOptions;
use super::results::ResultMaker;
use super::{EndpointOptions, Endpointer, RecognizerOptions, SilenceWeigher};
use crate::error::Result;
use crate::fst::SymbolTable;
use crate::interrupt::Interrupt;
use crate::io::Context;
use crate::io::options::apply_words;
use crate::matrix::{Backend, Device};
use crate::pipeline::{DecodingFolder, Model, OnlineModel};
use crate::search::Search;

/// An acoustic model with its features, its decoding graph and its words: what a
/// [`Recognizer`](super::Recognizer) needs. Threads may share it, and clones share its data.
///
/// It is read from a Vosk folder, a Kaldi online folder, or a Kaldi experiment folder of any family.
#[derive(Clone)]
pub struct RecognizerModel {
    pub(super) acoustics: OnlineModel,
    pub(super) decoding: Arc<Decoding>,
    pub(super) interrupt: Interrupt,
    /// The scale of the samples, if the caller has stated one.
    pub(super) full_scale: Option<f32>,
    /// Whether the device allows a thread for the network, beside the search.
    pub(super) has_second_thread: bool,
}

/// What comes after the scores.
pub(super) struct Decoding {
    pub graph: Graph,
    pub options: DecoderOptions,
    /// `None` if the model takes no i-vector, or silence counts in full.
    pub weigher: Option<SilenceWeigher>,
    pub results: ResultMaker,
}

impl RecognizerModel {
    /// Reads a folder, the folder above it, or its zip file. Nothing in it is run as a command. If a
    /// file is missing or a setting is not supported, the error names it.
    ///
    /// Large graphs are mapped, so their files must not be changed while the model lives.
    pub fn open(
        folder: impl AsRef<Path>,
        device: &Device,
        options: &RecognizerOptions,
    ) -> Result<Self> {
        Self::read(folder, device, options, Context::implicit())
    }

    /// As [`open`](Self::open), with the files of `context`.
    pub fn read(
        folder: impl AsRef<Path>,
        device: &Device,
        options: &RecognizerOptions,
        context: &Context,
    ) -> Result<Self> {
        let path = folder.as_ref();
        DecodingFolder::read(path, context)
            .and_then(|folder| Self::from_folder(folder, device, options))
            .map_err(|error| error.in_file(&path.to_string_lossy()))
    }

    /// The same model, whose recognisers `interrupt` can end.
    pub fn with_interrupt(&self, interrupt: Interrupt) -> Self {
        Self {
            interrupt,
            ..self.clone()
        }
    }

    /// The same model, for samples that lie between `-full_scale` and `full_scale`: 1 for the floats
    /// of most audio libraries. See
    /// [`FeatureExtractor::with_full_scale`](crate::FeatureExtractor::with_full_scale).
    pub fn with_full_scale(&self, full_scale: f32) -> Result<Self> {
        let mut model = self.clone();
        model.acoustics.features = self.acoustics.features.with_full_scale(full_scale)?;
        model.full_scale = Some(full_scale);
        Ok(model)
    }

    /// The sample rate that the model's features are made at.
    pub fn sample_rate(&self) -> u32 {
        self.acoustics.features.sample_rate()
    }

    /// The words that the model knows.
    pub fn words(&self) -> &SymbolTable {
        &self.decoding.results.words
    }

    /// The rules for endpoints that a new recogniser has.
    pub fn endpoints(&self) -> &EndpointOptions {
        &self.decoding.options.endpoints
    }

    /// Whether [`Recognizer::set_grammar`](super::Recognizer::set_grammar) works, which it does with
    /// a look-ahead graph.
    pub fn takes_grammars(&self) -> bool {
        matches!(self.decoding.graph, Graph::LookAhead(_))
    }

    /// The network, whose profile may be reported.
    pub(crate) fn network(&self) -> &Model {
        self.acoustics.network.model()
    }

    pub(crate) fn network_mut(&mut self) -> &mut Model {
        self.acoustics.network.model_mut()
    }

    pub(super) fn search(&self, graph: &Graph) -> Result<Search> {
        graph.search(&self.decoding.results.ids, &self.decoding.options.search)
    }

    pub(super) fn endpointer(&self, options: &EndpointOptions) -> Endpointer {
        let ids = &self.decoding.results.ids;
        Endpointer::new(options, ids, self.acoustics.output_seconds())
    }

    fn from_folder(
        mut folder: DecodingFolder,
        device: &Device,
        options: &RecognizerOptions,
    ) -> Result<Self> {
        let files = folder.files.clone();
        let graph_folder = graph::find_graph_folder(&files, options.graph.as_deref())?;
        let mut decoder = DecoderOptions::of(&folder, &options.decoder_options)?;
        if decoder.endpoints.silence_phones.is_empty() {
            decoder.endpoints.silence_phones = graph::silence_phones(&graph_folder)?;
        }
        if decoder.weighting.silence_phones.is_empty() {
            decoder.weighting.silence_phones = decoder.endpoints.silence_phones.clone();
        }

        let contents = &mut folder.contents;
        apply_words(
            &mut contents.features,
            &options.feature_options,
            &files.context,
        )?;
        contents.options.precision = options.precision;
        contents.options.frame_subsampling_factor = decoder.frame_subsampling_factor;
        let ids = folder.transitions.0.transition_ids()?;
        let transforms = folder.transforms()?;
        // The network comes first, so that the weights of its file are freed before the graph is read.
        let acoustics = OnlineModel::new(
            folder.contents,
            transforms,
            decoder.frames_per_chunk,
            device,
        )?;
        acoustics.check_pdfs(ids.pdfs())?;
        let subsampling = acoustics.network.subsampling();
        let weigher = SilenceWeigher::new(&decoder.weighting, &ids, subsampling)
            .filter(|_| acoustics.has_ivectors());

        let graph = Graph::read(&graph_folder)?;
        let words = graph.words(&graph_folder)?;
        // This tells a graph of another model at once.
        graph.search(&ids, &decoder.search)?;
        let results =
            ResultMaker::read(&files, folder.layout, &graph_folder, ids, words, &decoder)?;
        Ok(Self {
            acoustics,
            decoding: Arc::new(Decoding {
                graph,
                options: decoder,
                weigher,
                results,
            }),
            interrupt: Interrupt::default(),
            full_scale: None,
            has_second_thread: !matches!(device.backend(), Backend::Cpu(cpu) if cpu.threads == 1),
        })
    }
}

impl fmt::Debug for RecognizerModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecognizerModel")
            .field("features", &self.acoustics.features)
            .field("search", &self.decoding.options.search)
            .field("words", &self.words().len())
            .field("takes_grammars", &self.takes_grammars())
            .finish_non_exhaustive()
    }
}
