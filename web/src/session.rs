//! An open model, and the recognition of files and live audio with it.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use jebena::binding::{self, PhonePosteriors, WaveStream};
use jebena::io::{Context, MemoryFiles};
use jebena::{Device, Recognition, Recognizer, RecognizerModel, RecognizerOptions};

use crate::events::{Event, Word};

/// The value, on Kaldi's scale, of a browser's sample of 1.
const FULL_SCALE: f32 = 32768.0;
/// The least progress that is worth an event.
const PROGRESS_STEP: f64 = 0.005;

pub struct Session {
    model: RecognizerModel,
    phones: Arc<PhonePosteriors>,
    live: Option<Live>,
}

/// Audio that is still being spoken.
struct Live {
    recognizer: Recognizer,
    sample_rate: u32,
    seconds: f64,
    /// The last that was sent.
    partial_text: String,
}

impl Session {
    /// The options are those of `jebena transcribe`, so that the words are too.
    pub fn open(path: &str, files: MemoryFiles) -> Result<Self> {
        let device = Device::cpu()?;
        let mut options = RecognizerOptions::default();
        options.precision = binding::precision_for_words(&device);
        options.feature_options = vec!["--allow-downsample".into(), "--allow-upsample".into()];
        let context = Context::new().with_files(files);
        let model = RecognizerModel::read(path, &device, &options, &context)?;
        let phones = PhonePosteriors::read(&model, Path::new(path), &context)?;
        Event::Model {
            sample_rate: model.sample_rate(),
            frame_seconds: phones.frame_seconds(),
            phones: phones.names(),
        }
        .send();
        Ok(Self {
            model,
            phones: Arc::new(phones),
            live: None,
        })
    }

    /// Decodes the file piece by piece, so that its samples are never all in memory.
    pub fn transcribe(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let file_len = bytes.len() as f64;
        let mut files = MemoryFiles::default();
        files.insert(name, bytes);
        let context = Context::new().with_files(files);
        let mut audio = WaveStream::open_path(&context, Path::new(name), None)?;
        let sample_rate = audio.sample_rate();

        let seconds = Cell::new(0.0);
        let mut reported = 0.0;
        let next_samples = || {
            let fraction = audio.position() as f64 / file_len;
            if fraction >= reported + PROGRESS_STEP {
                let stage = "recognising";
                Event::Progress { stage, fraction }.send();
                reported = fraction;
            }
            let Some(piece) = audio.next_piece()? else {
                return Ok(None);
            };
            let samples = piece.mix();
            seconds.set(seconds.get() + samples.len() as f64 / f64::from(sample_rate));
            Ok(Some(samples))
        };
        let pieces = std::iter::repeat_with(next_samples).map_while(jebena::Result::transpose);
        let recognizer = self.recognizer(sample_rate)?;
        recognizer.transcribe_pieces(pieces, |recognition| {
            send_words(recognition, seconds.get());
            Ok(())
        })?;
        Ok(())
    }

    pub fn listen(&mut self, sample_rate: u32) -> Result<()> {
        self.live = Some(Live {
            recognizer: self.recognizer(sample_rate)?,
            sample_rate,
            seconds: 0.0,
            partial_text: String::new(),
        });
        Ok(())
    }

    pub fn push(&mut self, mut samples: Vec<f32>) -> Result<()> {
        let live = self.live.as_mut().context("no audio has begun")?;
        for sample in &mut samples {
            *sample *= FULL_SCALE;
        }
        live.seconds += samples.len() as f64 / f64::from(live.sample_rate);
        let is_at_endpoint = live.recognizer.push(&samples)?;
        if is_at_endpoint && let Some(recognition) = live.recognizer.result()? {
            send_words(recognition, live.seconds);
        }
        let text = live.recognizer.partial_text()?;
        if text != live.partial_text {
            Event::Partial { text: &text }.send();
            live.partial_text = text;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        let mut live = self.live.take().context("no audio has begun")?;
        if let Some(recognition) = live.recognizer.finish()? {
            send_words(recognition, live.seconds);
        }
        Event::Partial { text: "" }.send();
        Ok(())
    }

    /// A recogniser that sends the phone posteriors of each frame.
    fn recognizer(&self, sample_rate: u32) -> Result<Recognizer> {
        let model_rate = self.model.sample_rate();
        if sample_rate < model_rate {
            log::warn!(
                "The audio has {sample_rate} Hz and the model expects {model_rate} Hz, so more words will be wrong"
            );
        }
        let mut recognizer = Recognizer::new(&self.model, sample_rate)?;
        let phones = self.phones.clone();
        binding::watch_scores(&mut recognizer, move |scores| {
            Event::Posteriors.send_with(&phones.of(scores));
        });
        Ok(recognizer)
    }
}

/// Sends an utterance if it has words. Its last frame may overhang the `seconds` of audio so far.
fn send_words(recognition: Recognition, seconds: f64) {
    let mut words = Vec::new();
    for word in recognition.words {
        words.push(Word {
            start: word.start.min(seconds),
            end: word.end.min(seconds),
            confidence: word.confidence,
            text: word.text,
        });
    }
    if !words.is_empty() {
        Event::Utterance { words }.send();
    }
}
