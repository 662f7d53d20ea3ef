//! Inverse text normalisation, which turns "twenty five percent" into "25%".
//!
//! Two FSTs over bytes do it. The *tagger* marks what each run of words is, and the *verbaliser*
//! turns those marks into written text.

use std::ffi::c_char;

use anyhow::Result;
use jebena::fst::Fst;

use crate::boundary::{self, guard};
use crate::handles::{Handle, Registry};

static PROCESSORS: Registry<Processor> = Registry::new("VoskTextProcessor");

struct Processor {
    tagger: Fst,
    verbaliser: Fst,
}

impl Processor {
    /// As in Vosk, text for which an FST has no path becomes empty.
    fn normalise(&self, text: &[u8]) -> Result<Vec<u8>> {
        let mut text = text.to_vec();
        for fst in [&self.tagger, &self.verbaliser] {
            if !text.is_empty() {
                text = fst.rewrite(&text)?.unwrap_or_default();
            }
        }
        Ok(text)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_text_processor_new(
    tagger: *const c_char,
    verbaliser: *const c_char,
) -> Handle {
    PROCESSORS.create("vosk_text_processor_new", || {
        // SAFETY: The caller passes a string.
        let tagger = unsafe { boundary::path(tagger) }?;
        // SAFETY: The caller passes a string.
        let verbaliser = unsafe { boundary::path(verbaliser) }?;
        Ok(Processor {
            tagger: Fst::read(tagger)?,
            verbaliser: Fst::read(verbaliser)?,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_text_processor_free(processor: Handle) {
    PROCESSORS.free("vosk_text_processor_free", processor);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_text_processor_itn(handle: Handle, text: *const c_char) -> *mut c_char {
    let normalised = guard("vosk_text_processor_itn", || {
        // SAFETY: The caller passes a string.
        let text = unsafe { boundary::string(text, "the text") }?;
        PROCESSORS.get(handle)?.normalise(text)
    });
    let normalised = boundary::c_string(normalised.unwrap_or_default());
    // SAFETY: The string ends in a zero byte. The caller frees the copy with C's `free`.
    unsafe { libc::strdup(normalised.as_ptr()) }
}
