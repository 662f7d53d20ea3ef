//! What only a web page needs: the scores as they are searched, and errors that name no tools.

use crate::recognizer::Recognizer;

/// Advice at the end of an error, which a page's user cannot follow: it names a tool, a pipe or an option.
struct Advice {
    first_words: &'static str,
    /// What stands in for those words and all that follows them.
    replacement: &'static str,
}

/// The first that a message contains applies.
const ADVICE: [Advice; 8] = [
    Advice {
        first_words: ". ffmpeg converts",
        replacement: "; convert it to WAV or FLAC first",
    },
    Advice {
        first_words: "; read it through a pipe",
        replacement: "; convert it to WAV or FLAC first",
    },
    Advice {
        first_words: ": read it as \"gunzip",
        replacement: ": unpack it first",
    },
    Advice {
        first_words: ", not a table or a model",
        replacement: "",
    },
    Advice {
        first_words: "; nnet3-xvector-compute",
        replacement: "",
    },
    Advice {
        first_words: "; `graph` names",
        replacement: "",
    },
    Advice {
        first_words: "; name one with `graph`",
        replacement: "; keep only one",
    },
    Advice {
        first_words: "; name one",
        replacement: "; choose one",
    },
];

/// The message of an error, without the advice that is meant for the command line.
pub fn message_for_page(message: &str) -> String {
    for advice in ADVICE {
        if let Some((problem, _)) = message.split_once(advice.first_words) {
            return format!("{problem}{}", advice.replacement);
        }
    }
    // The description of a wrong file ends with the tools that read it, as in "this is a GMM, which ... read".
    if let Some((problem, description)) = message.split_once("; this is ")
        && let Some((kind, clause)) = description.split_once(", which ")
        && clause.contains("read")
    {
        return format!("{problem}; this is {kind}");
    }
    message.to_owned()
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
        message_for_page(&model.unwrap_err().to_string())
    }

    fn refusal_of_recording(bytes: &[u8]) -> String {
        let mut files = MemoryFiles::default();
        files.insert("recording", bytes.to_vec());
        let context = Context::new().with_files(files);
        let error = WaveStream::open(&context, "recording").err().unwrap();
        message_for_page(&error.to_string())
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
        assert_ends(refusal_of_recording(&[1; 20]), &format!("format{advice}"));
        assert_ends(refusal_of_recording(b"PK\x03\x04a"), "this is a zip file");
    }

    #[test]
    fn a_wrong_model_is_refused_without_tools() {
        let wav = b"RIFF\0\0\0\0WAVEfmt ";
        assert_ends(refusal_of_model(&["model"], wav), "this is a WAV file");
        let speaker_model = ["model/final.ext.raw"];
        assert_ends(refusal_of_model(&speaker_model, b""), "and no scores");
        let two_models = ["model/a/final.mdl", "model/b/final.mdl"];
        assert_ends(refusal_of_model(&two_models, b""), "; choose one");
    }

    #[test]
    fn a_missing_graph_is_refused_without_options() {
        let options = RecognizerOptions::default();
        let device = Device::cpu().unwrap();
        let model = RecognizerModel::open("testdata/digits/gmm", &device, &options);
        let message = message_for_page(&model.unwrap_err().to_string());
        assert_ends(message, "graph/HCLG.fst or graph/HCLr.fst");
    }
}
