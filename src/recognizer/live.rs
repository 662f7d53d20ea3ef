//! The public recogniser, and how it takes audio that is still being spoken.

use std::fmt;
use std::panic::AssertUnwindSafe;

use super::recording;
use super::utterance::{CurrentUtterance, Setup};
use super::{EndpointOptions, Recognition, RecognizerModel, SilenceWeigher};
use crate::error::{Result, ensure};
use crate::limits;
use crate::pipeline::{FrameStream, OnlineStream, Speaker};
use crate::search::Ending;
use crate::speaker::SpeakerModel;
use crate::transcript::Word;

/// Vosk's step. The i-vector is estimated, and silence is weighed anew, once in each.
const STEP_SECONDS: f64 = 0.2;
/// Vosk forgets the speaker at the first endpoint after this many outputs: ten minutes for a chain model.
const OUTPUTS_BETWEEN_FADES: usize = 20_000;
/// A word that ends closer than this to the newest frame may still be going on.
const UNSETTLED_SECONDS: f64 = 0.1;

/// Turns one source of audio into words, as the audio arrives or from a whole recording.
///
/// Samples are on the scale of 16-bit integers, as in [`Wave`](crate::io::Wave), unless
/// [`RecognizerModel::with_full_scale`] states another. Times count from the first sample that was
/// ever pushed. Memory does not grow as long as each endpoint is answered with
/// [`result`](Self::result) or [`reset`](Self::reset).
///
/// ```no_run
/// use jebena::io::{Context, Wave};
/// use jebena::{Device, Recognizer, RecognizerModel, RecognizerOptions};
///
/// let options = RecognizerOptions::default();
/// let model = RecognizerModel::open("vosk-model-small-en-us", &Device::cpu()?, &options)?;
/// let wave: Wave = Context::new().read("speech.wav")?;
/// let mut recognizer = Recognizer::new(&model, wave.sample_rate())?;
/// for samples in wave.channel(0).chunks(3200) {
///     if !recognizer.push(samples)? {
///         println!("so far: {}", recognizer.partial_text()?);
///     } else if let Some(recognition) = recognizer.result()? {
///         println!("{}", recognition.text());
///     }
/// }
/// if let Some(recognition) = recognizer.finish()? {
///     println!("{}", recognition.text());
/// }
/// # Ok::<(), jebena::Error>(())
/// ```
pub struct Recognizer {
    setup: Setup,
    /// `None` until the next push begins one.
    stream: Option<Stream>,
    utterance: CurrentUtterance,
    is_in_utterance: bool,
    samples_pushed: u64,
}

/// Audio without a break.
struct Stream {
    scores: OnlineStream,
    /// The samples of a step that is not complete yet.
    pending: Vec<f32>,
    /// The samples of all complete steps.
    samples_done: u64,
    /// The output at which the i-vector's past was last faded.
    faded_at: usize,
}

impl Recognizer {
    /// A recogniser for audio of this rate. Fails if that needs a resampling which the model's
    /// feature options do not allow.
    pub fn new(model: &RecognizerModel, sample_rate: u32) -> Result<Self> {
        let setup = Setup {
            model: model.clone(),
            sample_rate,
            graph: model.decoding.graph.clone(),
            endpointer: model.endpointer(model.endpoints()),
            max_alternatives: 0,
            speaker_model: None,
            score_watcher: None,
        };
        Ok(Self {
            stream: Some(Stream::new(&setup)?),
            utterance: CurrentUtterance::new(&setup)?,
            setup,
            is_in_utterance: false,
            samples_pushed: 0,
        })
    }

    /// Takes any number of samples, and says whether the utterance is then at an endpoint.
    ///
    /// Audio is recognised in steps of 0.2 s, so the words do not depend on the size of the pieces.
    /// The endpoint is tested only at the end of the push.
    ///
    /// If a sample is not finite it fails, and takes none. Any other failure, such as an
    /// [`Interrupt`](crate::Interrupt), loses the utterance, and the next push starts afresh.
    pub fn push(&mut self, samples: &[f32]) -> Result<bool> {
        Self::push_all([(self, samples)]).remove(0)
    }

    /// Pushes samples to each of many recognisers, and returns what [`push`](Self::push) would for
    /// each. Their words are the same too.
    ///
    /// Recognisers of one model share the multiplies of each step, so that its weights are read once
    /// for all of them. The searches run one after another, on the caller's thread. A recogniser that
    /// fails does not disturb the others.
    pub fn push_all<'a>(
        pushes: impl IntoIterator<Item = (&'a mut Self, &'a [f32])>,
    ) -> Vec<Result<bool>> {
        let begin = |(recognizer, samples)| Push::begin(recognizer, samples);
        let mut pushes: Vec<Result<Push>> = pushes.into_iter().map(begin).collect();
        loop {
            let has_step = |push: &&mut Result<Push>| push.as_ref().is_ok_and(Push::has_step);
            let mut stepping: Vec<_> = pushes.iter_mut().filter(has_step).collect();
            if stepping.is_empty() {
                break;
            }
            try_each(&mut stepping, Push::begin_step);
            let working = stepping.iter_mut().filter_map(|push| push.as_mut().ok());
            let networks = working.filter_map(|push| push.stream.scores.network().frame_stream());
            FrameStream::compute_together(networks);
            try_each(&mut stepping, Push::end_step);
        }
        pushes.into_iter().map(|push| Ok(push?.end())).collect()
    }

    /// Whether there has been a push since the last [`result`](Self::result),
    /// [`finish`](Self::finish) or [`reset`](Self::reset).
    pub fn is_in_utterance(&self) -> bool {
        self.is_in_utterance
    }

    /// The likeliest words of the utterance so far, with a space between each two. They may change.
    pub fn partial_text(&self) -> Result<String> {
        if !self.is_in_utterance {
            return Ok(String::new());
        }
        let path = self.utterance.search.best_path(Ending::Anywhere);
        let results = &self.setup.model.decoding.results;
        let words = path.iter().flat_map(|path| &path.words);
        let spellings: Result<Vec<&str>> = words.map(|&word| results.spelling(word)).collect();
        Ok(spellings?.join(" "))
    }

    /// The same with times and confidences, and without a word that is still being spoken. It takes
    /// as long as a result.
    pub fn partial_words(&self) -> Result<Vec<Word>> {
        let search = &self.utterance.search;
        if !self.is_in_utterance || search.frames() == 0 {
            return Ok(Vec::new());
        }
        let clock = self.utterance.clock(&self.setup);
        let results = &self.setup.model.decoding.results;
        let mut words = results.partial_words(search, clock)?;
        let settled_end = clock.time_of(search.frames() as f64) - UNSETTLED_SECONDS;
        words.retain(|word| word.end <= settled_end);
        Ok(words)
    }

    /// Ends the utterance, and returns what was said. The last few tenths of a second, which have
    /// not been searched yet, begin the next utterance.
    ///
    /// `None` if no frame has been searched, or if the graph has no path for the utterance.
    pub fn result(&mut self) -> Result<Option<Recognition>> {
        if !self.is_in_utterance {
            return Ok(None);
        }
        let recognition = self.utterance.recognition(&self.setup);
        self.reset()?;
        recognition
    }

    /// Ends the audio, and returns its last utterance, as [`result`](Self::result) does. Audio that
    /// is pushed afterwards is taken to be of another speaker.
    pub fn finish(&mut self) -> Result<Option<Recognition>> {
        self.is_in_utterance = false;
        let Some(stream) = self.stream.take() else {
            return Ok(None);
        };
        stream.finish(&self.setup, &mut self.utterance)?;
        self.utterance.recognition(&self.setup)
    }

    /// Ends the utterance, and drops what was said.
    pub fn reset(&mut self) -> Result<()> {
        self.is_in_utterance = false;
        self.utterance.begin_next()?;
        if let Some(stream) = &mut self.stream {
            stream.fade_if_due(self.utterance.first_output);
        }
        Ok(())
    }

    /// Asks for up to so many [`alternatives`](Recognition::alternatives) in each result, and at
    /// most 10,000. At first there are none.
    pub fn set_max_alternatives(&mut self, count: usize) {
        self.setup.max_alternatives = count.min(limits::ALTERNATIVES);
    }

    /// Replaces the rules for endpoints. Start from [`RecognizerModel::endpoints`].
    pub fn set_endpoints(&mut self, endpoints: EndpointOptions) {
        self.setup.endpointer = self.setup.model.endpointer(&endpoints);
    }

    /// Recognises only the words of these phrases, and favours their order. With no phrases, the
    /// model's own grammar is used again. A word that the model lacks is left out with a warning.
    /// Many models have the word `[unk]`, which stands for all others.
    ///
    /// Fails within an utterance, and unless the model [takes grammars](RecognizerModel::takes_grammars).
    pub fn set_grammar(&mut self, phrases: &[impl AsRef<str>]) -> Result<()> {
        self.ensure_between_utterances("grammar")?;
        let model = &self.setup.model;
        let mut graph = model.decoding.graph.clone();
        if !phrases.is_empty() {
            let phrases: Vec<&str> = phrases.iter().map(AsRef::as_ref).collect();
            graph = graph.with_phrases(&phrases, model.words())?;
        }
        self.utterance.search = model.search(&graph)?;
        self.setup.graph = graph;
        Ok(())
    }

    /// Gives each result a [`speaker`](Recognition::speaker). Fails within an utterance, and if the
    /// audio's rate is below the speaker model's.
    pub fn set_speaker_model(&mut self, model: &SpeakerModel) -> Result<()> {
        self.ensure_between_utterances("speaker model")?;
        let samples_done = self.stream.as_ref().map_or(0, |stream| stream.samples_done);
        let start = self.setup.seconds_of(samples_done);
        self.utterance.voice = Some(self.setup.voice(model, start)?);
        self.setup.speaker_model = Some(model.clone());
        Ok(())
    }

    /// Shows `watch` the scores of each frame that is searched.
    pub(crate) fn watch_scores(&mut self, watch: impl Fn(&[f32]) + Send + Sync + 'static) {
        self.setup.score_watcher = Some(AssertUnwindSafe(Box::new(watch)));
    }

    /// The utterances of a whole recording that have words. See [`transcribe_pieces`](Self::transcribe_pieces).
    pub fn transcribe(&self, samples: &[f32]) -> Result<Vec<Recognition>> {
        let mut recognitions = Vec::new();
        self.transcribe_pieces([Ok(samples)], |recognition| {
            recognitions.push(recognition);
            Ok(())
        })?;
        Ok(recognitions)
    }

    /// Recognises a whole recording, which `audio` gives in pieces of any size, and hands `each`
    /// every utterance that has words. Memory does not grow with the recording.
    ///
    /// It is faster than [`push`](Self::push), since the network takes seconds of audio at a time.
    /// If the model's device has more than one thread, the network also runs beside the search. The
    /// words are the same either way, but may differ from those of `push`.
    ///
    /// The recogniser's settings apply, and what has been pushed to it is left alone. Times count
    /// from the start of the recording. `audio` and `each` run on the caller's thread.
    pub fn transcribe_pieces<P: AsRef<[f32]>>(
        &self,
        audio: impl IntoIterator<Item = Result<P>>,
        mut each: impl FnMut(Recognition) -> Result<()>,
    ) -> Result<()> {
        let mut recording = recording::Recording::new(&self.setup, &mut each)?;
        for piece in audio {
            recording.push(piece?.as_ref())?;
        }
        recording.finish()
    }

    fn ensure_between_utterances(&self, setting: &str) -> Result<()> {
        ensure!(
            !self.is_in_utterance,
            "the {setting} cannot be changed within an utterance; ask for its result first"
        );
        Ok(())
    }
}

/// A push that is under way. It holds the recogniser's stream, which is lost if the push is dropped.
struct Push<'a> {
    recognizer: &'a mut Recognizer,
    stream: Stream,
    /// Those that no step has taken yet.
    samples: &'a [f32],
}

impl<'a> Push<'a> {
    fn begin(recognizer: &'a mut Recognizer, samples: &'a [f32]) -> Result<Self> {
        let setup = &recognizer.setup;
        let stream = match recognizer.stream.take() {
            Some(stream) => stream,
            None => {
                let start = setup.seconds_of(recognizer.samples_pushed);
                recognizer.utterance.begin_stream(setup, start)?;
                Stream::new(setup)?
            }
        };
        if let Err(error) = stream.scores.check(samples) {
            recognizer.stream = Some(stream);
            return Err(error);
        }
        recognizer.samples_pushed += samples.len() as u64;
        recognizer.is_in_utterance = false;
        Ok(Self {
            recognizer,
            stream,
            samples,
        })
    }

    /// How many samples the next step still lacks.
    fn missing(&self) -> usize {
        self.recognizer.setup.samples_in(STEP_SECONDS) - self.stream.pending.len()
    }

    fn has_step(&self) -> bool {
        self.samples.len() >= self.missing()
    }

    fn begin_step(&mut self) -> Result<()> {
        let (head, rest) = self.samples.split_at(self.missing());
        self.samples = rest;
        self.stream.pending.extend(head);
        let Recognizer {
            setup, utterance, ..
        } = self.recognizer;
        setup.model.interrupt.check()?;
        self.stream.begin_step(setup, utterance)
    }

    fn end_step(&mut self) -> Result<()> {
        let Recognizer {
            setup, utterance, ..
        } = self.recognizer;
        self.stream.end_step(setup, utterance)
    }

    /// Gives the stream back, and says whether the utterance is at an endpoint.
    fn end(mut self) -> bool {
        self.stream.pending.extend(self.samples);
        let recognizer = self.recognizer;
        recognizer.stream = Some(self.stream);
        recognizer.is_in_utterance = true;
        recognizer
            .setup
            .endpointer
            .detects(&recognizer.utterance.search)
    }
}

/// Does `work` on each push that has not failed, and replaces one that fails by its error.
fn try_each<'a>(pushes: &mut [&mut Result<Push<'a>>], work: fn(&mut Push<'a>) -> Result<()>) {
    for outcome in pushes {
        if let Ok(push) = outcome
            && let Err(error) = work(push)
        {
            **outcome = Err(error);
        }
    }
}

impl Stream {
    fn new(setup: &Setup) -> Result<Self> {
        let model = &setup.model;
        let weigher = model.decoding.weigher.as_ref();
        let revisable_frames = weigher.map_or(0, SilenceWeigher::revisable_frames);
        let speaker = Speaker::default();
        Ok(Self {
            scores: (model.acoustics).stream(setup.sample_rate, b"", revisable_frames, speaker)?,
            pending: Vec::new(),
            samples_done: 0,
            faded_at: 0,
        })
    }

    /// Takes the pending samples as far as the network.
    fn begin_step(&mut self, setup: &Setup, utterance: &mut CurrentUtterance) -> Result<()> {
        self.reweigh(setup, utterance);
        utterance.hear(&self.pending, false)?;
        self.scores.accept(&self.pending)?;
        self.samples_done += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }

    /// Searches their scores.
    fn end_step(&mut self, setup: &Setup, utterance: &mut CurrentUtterance) -> Result<()> {
        let mut advance = |scores: &[f32]| utterance.advance(setup, scores);
        self.scores.network().take_scores(&mut advance)
    }

    fn finish(mut self, setup: &Setup, utterance: &mut CurrentUtterance) -> Result<()> {
        self.begin_step(setup, utterance)?;
        self.end_step(setup, utterance)?;
        self.reweigh(setup, utterance);
        utterance.hear(&[], true)?;
        let mut advance = |scores: &[f32]| utterance.advance(setup, scores);
        self.scores.finish(&[], &mut advance)?;
        Ok(())
    }

    fn reweigh(&mut self, setup: &Setup, utterance: &CurrentUtterance) {
        if let Some(weigher) = &setup.model.decoding.weigher {
            weigher.reweigh(&mut self.scores, &utterance.search, utterance.first_output);
        }
    }

    /// Lets the i-vector follow a new speaker, now and then. `output` is where an utterance begins.
    fn fade_if_due(&mut self, output: usize) {
        if output - self.faded_at > OUTPUTS_BETWEEN_FADES {
            self.scores.fade_past();
            self.faded_at = output;
        }
    }
}

impl fmt::Debug for Recognizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recognizer")
            .field("sample_rate", &self.setup.sample_rate)
            .field("samples_pushed", &self.samples_pushed)
            .field("is_in_utterance", &self.is_in_utterance)
            .finish_non_exhaustive()
    }
}
