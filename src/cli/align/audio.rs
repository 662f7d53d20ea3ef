//! Makes the features of a recording's utterances while its audio is decoded, once and in pieces.

use std::ops::Range;

use super::corpus::{Channel, Line, Transcribed};
use crate::aligner::{Aligner, Listener, Sound};
use crate::error::{Result, ensure, error};
use crate::io::segment::MAX_OVERSHOOT_SECONDS;
use crate::io::{Context, Wave};

pub struct Heard {
    /// The recording's length in seconds.
    pub duration: f64,
    /// One for each utterance. It is an error if the recording does not hold that utterance.
    pub sounds: Vec<Result<Sound>>,
}

/// An utterance that the audio has reached.
struct Open {
    /// Among the recording's utterances.
    index: usize,
    samples: Range<usize>,
    channel: usize,
    listener: Listener,
}

/// Fails if the audio cannot be read.
pub fn hear(aligner: &Aligner, transcribed: &Transcribed, context: &Context) -> Result<Heard> {
    let mut audio = transcribed.recording.open(context, None)?;
    let name = audio.name().to_owned();
    let rate = audio.sample_rate();
    let lines = &transcribed.utterances;
    let mut sounds: Vec<Option<Result<Sound>>> = lines.iter().map(|_| None).collect();

    // The next utterance to begin is the last.
    let mut waiting: Vec<usize> = (0..lines.len()).collect();
    waiting.sort_by(|&a, &b| lines[b].start.total_cmp(&lines[a].start));
    let mut open: Vec<Open> = Vec::new();
    let mut position = 0;
    while let Some(piece) = audio.next_piece()? {
        let end = position + piece.channel(0).len();
        while let Some(index) = waiting.pop_if(|index| samples_of(&lines[*index], rate).start < end)
        {
            let line = &lines[index];
            match channel_of(line, piece.channels()) {
                Ok(channel) => open.push(Open {
                    index,
                    samples: samples_of(line, rate),
                    channel,
                    listener: aligner
                        .listen(rate, &transcribed.name_of(line))
                        .map_err(|error| error.in_file(&name))?,
                }),
                Err(error) => sounds[index] = Some(Err(error)),
            }
        }
        for utterance in &mut open {
            utterance
                .take(&piece, position)
                .map_err(|error| error.in_file(&name))?;
        }
        for ended in open.extract_if(.., |utterance| utterance.samples.end <= end) {
            sounds[ended.index] = Some(ended.listener.finish());
        }
        position = end;
    }
    if position == 0 {
        return Err(error!("the file holds no samples").in_file(&name));
    }

    let duration = position as f64 / f64::from(rate);
    let latest_end = duration + f64::from(MAX_OVERSHOOT_SECONDS);
    for utterance in open {
        if lines[utterance.index]
            .end
            .is_none_or(|end| end <= latest_end)
        {
            sounds[utterance.index] = Some(utterance.listener.finish());
        }
    }
    let beyond = || {
        Err(error!(
            "the utterance lies beyond the {duration:.2} s of the audio"
        ))
    };
    let sounds = sounds.into_iter().map(|sound| sound.unwrap_or_else(beyond));
    Ok(Heard {
        duration,
        sounds: sounds.collect(),
    })
}

impl Open {
    /// Takes its share of a piece whose first sample has this `position` in the recording.
    fn take(&mut self, piece: &Wave, position: usize) -> Result<()> {
        let samples = piece.channel(self.channel);
        let within_piece = |sample: usize| sample.saturating_sub(position).min(samples.len());
        let share = within_piece(self.samples.start)..within_piece(self.samples.end);
        self.listener.push(&samples[share])
    }
}

fn samples_of(line: &Line, rate: u32) -> Range<usize> {
    let nearest = |seconds: f64| (seconds * f64::from(rate)).round() as usize;
    let start = nearest(line.start);
    start..line.end.map_or(usize::MAX, nearest).max(start)
}

fn channel_of(line: &Line, channels: usize) -> Result<usize> {
    let channel = match line.channel {
        Channel::Numbered(channel) => channel,
        Channel::RightIfStereo => usize::from(channels == 2),
    };
    ensure!(channel < channels, "the audio has no channel {channel}");
    Ok(channel)
}
