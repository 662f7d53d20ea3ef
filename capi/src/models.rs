//! Models, and the device on which they run.

use std::ffi::{c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;

use anyhow::Result;
use jebena::binding::precision_for_words;
use jebena::{Device, RecognizerModel, RecognizerOptions, SpeakerModel};

use crate::boundary::{self, guard};
use crate::handles::{Handle, Registry};

pub static MODELS: Registry<RecognizerModel> = Registry::new("VoskModel");
pub static SPEAKER_MODELS: Registry<SpeakerModel> = Registry::new("VoskSpkModel");

/// The GPU that `vosk_gpu_init` opened.
static GPU: OnceLock<Device> = OnceLock::new();

/// On the CPU a recogniser works on its caller's thread alone, as programs for Vosk expect.
fn device() -> Result<Device> {
    match GPU.get() {
        Some(gpu) => Ok(gpu.clone()),
        None => Ok(Device::cpu_with_threads(1)?),
    }
}

pub fn open_model(folder: &Path) -> Result<RecognizerModel> {
    let device = device()?;
    let mut options = RecognizerOptions::default();
    options.precision = precision_for_words(&device);
    Ok(RecognizerModel::open(folder, &device, &options)?)
}

#[unsafe(no_mangle)]
extern "C" fn vosk_gpu_init() {
    guard("vosk_gpu_init", || {
        match Device::gpu(0) {
            Ok(gpu) => log::info!("Running on {}", GPU.get_or_init(|| gpu)),
            Err(error) => log::info!("Using the CPU: {error}"),
        }
        Ok(())
    });
}

/// Any thread may use the GPU as it is, so there is nothing to prepare.
#[unsafe(no_mangle)]
extern "C" fn vosk_gpu_thread_init() {}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_model_new(folder: *const c_char) -> Handle {
    MODELS.create("vosk_model_new", || {
        // SAFETY: The caller passes a string.
        open_model(unsafe { boundary::path(folder) }?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_model_free(model: Handle) {
    MODELS.free("vosk_model_free", model);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_model_find_word(model: Handle, word: *const c_char) -> c_int {
    let number = guard("vosk_model_find_word", || {
        // SAFETY: The caller passes a string.
        let word = unsafe { boundary::string(word, "the word") }?;
        let number = MODELS.get(model)?.words().id(word);
        Ok(number.map(c_int::try_from).transpose()?)
    });
    number.flatten().unwrap_or(-1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vosk_spk_model_new(folder: *const c_char) -> Handle {
    SPEAKER_MODELS.create("vosk_spk_model_new", || {
        // SAFETY: The caller passes a string.
        let folder = unsafe { boundary::path(folder) }?;
        Ok(SpeakerModel::open(folder, &device()?)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn vosk_spk_model_free(model: Handle) {
    SPEAKER_MODELS.free("vosk_spk_model_free", model);
}
