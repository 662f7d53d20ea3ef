"""WAV files and features. Samples are on the scale of 16-bit integers, as in Kaldi."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from . import _native
from ._arguments import Floats, Name, Option, samples_of, words

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def read_wave(name: Name, *, channel: int = 0, allow_pipes: bool = False) -> tuple[Floats, int]:
    """Returns the samples of one channel, and the sample rate."""
    channels, sample_rate = _native.read_wave(os.fspath(name), allow_pipes)
    return channels[channel], sample_rate


def _feature_words(sample_rate: int, options: dict[str, Option]) -> list[str]:
    # A config file knows the rate that its model wants, and audio of another must not pass unnoticed.
    return words(options if options.get("config") else {"sample_frequency": sample_rate, **options})


def mfcc(samples: ArrayLike, sample_rate: int = 16000, **options: Option) -> Floats:
    """As `compute-mfcc-feats`, with its options and defaults: `num_ceps=40`, `dither=0`, `config="mfcc.conf"`."""
    return _native.features(True, _feature_words(sample_rate, options), samples_of(samples), sample_rate)


def fbank(samples: ArrayLike, sample_rate: int = 16000, **options: Option) -> Floats:
    """As `compute-fbank-feats`, with its options and defaults: `num_mel_bins=80`, `dither=0`, `config="fbank.conf"`."""
    return _native.features(False, _feature_words(sample_rate, options), samples_of(samples), sample_rate)
