//! The choice of one row of samples from a recording that may have several channels.

use std::borrow::Cow;

use crate::cli::audio::spectra::Channel;
use crate::error::Result;
use crate::io::{Key, Wave};

// Which of the audio's channels to take.
#[derive(clap::Args, Clone, Copy)]
pub struct ChannelChoice {
    #[command(flatten)]
    single: Channel,
    /// Take the mean of all channels
    #[arg(long, conflicts_with = "channel")]
    mix_channels: bool,
}

impl ChannelChoice {
    /// What to take from audio that has this many channels.
    pub fn among(self, key: &Key, channels: usize) -> Result<Signal> {
        if self.mix_channels {
            return Ok(Signal::Mix);
        }
        self.single.among(key, channels).map(Signal::Channel)
    }
}

/// The one row of samples that is taken from a recording.
#[derive(Clone, Copy)]
pub enum Signal {
    Channel(usize),
    Mix,
}

impl Signal {
    pub fn samples(self, wave: &Wave) -> Cow<'_, [f32]> {
        match self {
            Self::Channel(channel) => Cow::Borrowed(wave.channel(channel)),
            Self::Mix => Cow::Owned(wave.mix()),
        }
    }
}
