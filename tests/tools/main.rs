//! The tools, run as a user runs them: through links, from a shell.

// The scripts need bash, symbolic links and signals.
#![cfg(unix)]

mod align;
mod alignments;
mod audio;
#[cfg(feature = "audio-formats")]
mod audio_formats;
mod bad_input;
mod clusters;
mod command_line;
mod compare;
mod convert;
mod decoders;
mod folder_layouts;
mod glue;
mod gpu;
mod inspect;
mod kaldi_outputs;
mod lattices;
mod legacy;
mod limits;
mod manual;
mod model_folders;
mod nothing_lost;
mod online;
mod pitch;
mod running;
mod saved_text;
mod shell;
mod speaker_tools;
mod speakers;
mod transcribe;
mod wave_files;
mod words;
