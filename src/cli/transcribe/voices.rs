//! Tells the speakers of recognised words apart.
//!
//! The words say where the speech is, and do it better than loudness would. Each stretch gives the
//! vectors of its own windows, and those of a whole recording are clustered at its end.

use std::ops::Range;
use std::path::PathBuf;

use crate::cli::compute::Session;
use crate::cli::flags::Flags;
use crate::cli::recordings::stretches::Stretch;
use crate::cli::{Job, given};
use crate::error::{Result, ensure};
use crate::speaker::{DiarizationOptions, Diarizer, SpeakerModel, SpeakerOptions, Voiceprints};
use crate::transcript::{Transcript, Utterance};

/// No window spans a pause this long, since the speaker may well change there. Shorter ones are
/// common within a sentence, and cutting at those would leave windows too short to judge.
const SPEAKER_PAUSE_SECONDS: f64 = 0.4;

// The labelling of speakers.
#[derive(clap::Args)]
pub struct VoiceArguments {
    /// Label the words by speaker, with this model of `jebena speakers`
    #[arg(long, value_name = "MODEL")]
    speakers: Option<String>,
    /// The folder with that model's mean.vec, transform.mat and plda, if it has several
    #[arg(long, value_name = "DIR")]
    backend: Option<String>,
    #[command(flatten)]
    options: Flags<DiarizationOptions>,
}

impl VoiceArguments {
    /// `None` without `--speakers`.
    pub fn load(
        &self,
        job: &Job,
        session: &Session,
        feature_options: Vec<String>,
    ) -> Result<Option<Voices>> {
        let options = self.options.resolve(job)?;
        options.check()?;
        let backend = given(&self.backend).map(PathBuf::from);
        let Some(folder) = given(&self.speakers) else {
            ensure!(
                options == DiarizationOptions::default() && backend.is_none(),
                "the options that tell speakers apart need --speakers=MODEL"
            );
            return Ok(None);
        };
        let opening = SpeakerOptions {
            backend,
            feature_options,
            precision: session.precision,
        };
        let model = SpeakerModel::read_with(folder, &session.device, &opening, &job.context)?;
        Ok(Some(Voices { model, options }))
    }
}

#[derive(Clone)]
pub struct Voices {
    model: SpeakerModel,
    options: DiarizationOptions,
}

impl Voices {
    /// The windows of what was said in a stretch. All times count from the start of the stretch.
    pub fn hear(&self, stretch: &Stretch, utterances: &[Utterance]) -> Result<Voiceprints> {
        let mut phrases: Vec<Range<f64>> = Vec::new();
        for word in utterances.iter().flat_map(|utterance| &utterance.words) {
            match phrases.last_mut() {
                Some(last) if word.start - last.end < SPEAKER_PAUSE_SECONDS => last.end = word.end,
                _ => phrases.push(word.start..word.end),
            }
        }
        let mut diarizer = Diarizer::new(&self.model, &self.options)?;
        for phrase in &phrases {
            diarizer.add_segment_of(&stretch.samples, stretch.sample_rate, phrase)?;
        }
        diarizer.finish()
    }

    pub fn label(&self, transcript: &mut Transcript, prints: Voiceprints) -> Result<()> {
        let diarization = prints.diarize(&self.model, &self.options, transcript.duration)?;
        transcript.label_speakers(&diarization);
        Ok(())
    }
}
