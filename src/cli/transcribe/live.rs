//! Recognises standard input while it arrives, and prints each utterance as soon as it ends.

use super::{Listener, utterance_of};
use crate::cli::recordings::stretches::{Audio, Input};
use crate::cli::recordings::{Batch, Output, Recording};
use crate::error::Result;
use crate::recognizer::Recognition;
use crate::transcript::Transcript;

/// How often in a second of audio the end of an utterance is looked for. Pieces of one length make
/// the words independent of how the bytes arrive.
const PIECES_PER_SECOND: u32 = 5;

/// Returns the seconds of audio.
pub fn transcribe(
    batch: &Batch,
    listener: &Listener,
    input: Input,
    recording: &Recording,
    output: &Output,
) -> Result<f64> {
    let mut audio = Audio::open(recording, &batch.job.context, input)?;
    let mut recognizer = listener
        .recognizer(audio.sample_rate())
        .map_err(|error| error.in_file("standard input"))?;
    let piece_len = audio.sample_rate().div_ceil(PIECES_PER_SECOND) as usize;
    let mut printer = Printer {
        recording,
        output,
        has_printed: false,
    };

    // What was said before any damage in the stream is still printed.
    let ending = loop {
        let len = match audio.look_ahead(piece_len) {
            Ok([]) => break Ok(()),
            Ok(piece) => piece.len(),
            Err(error) => break Err(error),
        };
        if recognizer.push(&audio.take(len))? {
            printer.print(recognizer.result()?, audio.seconds_taken())?;
        }
    };
    let duration = audio.seconds_taken();
    printer.print(recognizer.finish()?, duration)?;
    ending?;

    if !printer.has_printed {
        // Some formats have a header, even if they hold no words.
        let empty = Transcript::new(&recording.name, duration, Vec::new());
        output.write(recording, &empty)?;
    }
    batch.count(&recording.name, Ok(()))?;
    Ok(duration)
}

struct Printer<'a> {
    recording: &'a Recording,
    output: &'a Output,
    has_printed: bool,
}

impl Printer<'_> {
    /// Prints an utterance if it has words. `seconds` of audio have arrived so far.
    fn print(&mut self, recognition: Option<Recognition>, seconds: f64) -> Result<()> {
        let Some(recognition) = recognition.filter(|found| !found.words.is_empty()) else {
            return Ok(());
        };
        self.has_printed = true;
        let utterances = vec![utterance_of(recognition, seconds)];
        let transcript = Transcript::new(&self.recording.name, seconds, utterances);
        self.output.write(self.recording, &transcript)
    }
}
