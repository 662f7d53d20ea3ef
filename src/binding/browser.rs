//! What only a web page needs: the scores as they are searched, and errors that name no tools.

use crate::error::Error;
use crate::recognizer::Recognizer;

/// The message of an error, without the advice that is meant for the command line.
pub fn message_for_page(error: Error) -> String {
    error.in_plain_words().to_string()
}

/// Shows `watch` the scores of each frame that `recognizer` searches.
pub fn watch_scores(recognizer: &mut Recognizer, watch: impl Fn(&[f32]) + Send + Sync + 'static) {
    recognizer.watch_scores(watch);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::{Context, MemoryFiles, WaveStream};
    use crate::matrix::Device;
    use crate::recognizer::{RecognizerModel, RecognizerOptions};

    /// What a page shows when it is given these files, and `model` among them as the model.
    fn refusal_of_model(names: &[&str], bytes: &[u8]) -> String {
        let mut files = MemoryFiles::default();
        for &name in names {
            files.insert(name, bytes.to_vec());
        }
        let context = Context::new().with_files(files);
        let device = Device::cpu().unwrap();
        let model =
            RecognizerModel::read("model", &device, &RecognizerOptions::default(), &context);
        message_for_page(model.unwrap_err())
    }

    fn refusal_of_recording(bytes: &[u8]) -> String {
        let mut files = MemoryFiles::default();
        files.insert("recording", bytes.to_vec());
        let context = Context::new().with_files(files);
        let error = WaveStream::open(&context, "recording").err().unwrap();
        message_for_page(error)
    }

    #[track_caller]
    fn assert_ends(message: String, end: &str) {
        assert!(message.ends_with(end), "{message}");
    }

    #[test]
    fn a_wrong_recording_is_refused_without_commands() {
        let opus = std::fs::read("testdata/audio/short.opus").unwrap();
        let advice = "; convert it to WAV or FLAC first";
        assert_ends(refusal_of_recording(&opus), advice);
        assert_ends(refusal_of_recording(&[1; 20]), advice);
        assert_ends(refusal_of_recording(b"PK\x03\x04a"), "this is a zip file");
    }

    #[test]
    fn a_wrong_model_is_refused_without_tools() {
        let wav = b"RIFF\0\0\0\0WAVEfmt ";
        assert_ends(refusal_of_model(&["model"], wav), "this is a WAV file");
        assert_ends(
            refusal_of_model(&["model"], b"<Nnet3> "),
            "this is a raw nnet3 network",
        );
    }

    #[test]
    fn a_missing_graph_is_refused_without_options() {
        let options = RecognizerOptions::default();
        let device = Device::cpu().unwrap();
        let model = RecognizerModel::open("testdata/digits/gmm", &device, &options);
        let message = message_for_page(model.unwrap_err());
        assert_ends(
            message,
            "graph/HCLG.fst or graph/HCLr.fst; copy one into it",
        );
    }
}
