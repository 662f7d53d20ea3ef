"""Audio files and features."""

from __future__ import annotations

import os

from . import _native
from ._arguments import Default, Floats, Name, Option, option_words
from ._samples import Samples, decode_utterance
from ._warnings import warn

_DEFAULT_CHANNEL = Default(0)
_DEFAULT_RATE = Default(16000)


def read_wave(name: Name, *, channel: int = _DEFAULT_CHANNEL, allow_pipes: bool = False) -> tuple[Floats, int]:
    """Returns the samples of one channel, on the scale of 16-bit integers, and the sample rate.

    If the file has several channels and `channel` is not given, it warns and takes the first.
    """
    path = os.fspath(name)
    channels, sample_rate = _native.read_wave(path, allow_pipes)
    if channel is _DEFAULT_CHANNEL and len(channels) > 1:
        warn(f"Taking the first of the {len(channels)} channels of {path}; `channel` chooses one")
    return channels[channel], sample_rate


def mfcc(
    samples: Samples, sample_rate: int = _DEFAULT_RATE, *, full_scale: float | None = None, **options: Option
) -> Floats:
    """As `compute-mfcc-feats`, with its options and defaults: `num_ceps=40`, `dither=0`, `config="mfcc.conf"`.

    `samples` and `full_scale` are as in `Model.score`. Without `sample_rate`, the samples have the rate
    `sample_frequency` if that is given, and otherwise 16000.
    """
    return _compute_features(samples, sample_rate, full_scale, options, kind="mfcc")


def fbank(
    samples: Samples, sample_rate: int = _DEFAULT_RATE, *, full_scale: float | None = None, **options: Option
) -> Floats:
    """As `compute-fbank-feats`, with its options and defaults: `num_mel_bins=80`, `dither=0`, `config="fbank.conf"`.

    The other arguments are as in `mfcc`.
    """
    return _compute_features(samples, sample_rate, full_scale, options, kind="fbank")


def plp(
    samples: Samples, sample_rate: int = _DEFAULT_RATE, *, full_scale: float | None = None, **options: Option
) -> Floats:
    """As `compute-plp-feats`, with its options and defaults. The other arguments are as in `mfcc`."""
    return _compute_features(samples, sample_rate, full_scale, options, kind="plp")


def spectrogram(
    samples: Samples, sample_rate: int = _DEFAULT_RATE, *, full_scale: float | None = None, **options: Option
) -> Floats:
    """As `compute-spectrogram-feats`, with its options and defaults. The other arguments are as in `mfcc`."""
    return _compute_features(samples, sample_rate, full_scale, options, kind="spectrogram")


def _compute_features(
    samples: Samples, sample_rate: int, full_scale: float | None, options: dict[str, Option], *, kind: str
) -> Floats:
    has_frequency = options.get("sample_frequency") is not None
    # By default the features are made at the rate of the audio. A config file knows the rate that its model wants,
    # though, and audio of another rate must not pass unnoticed.
    if not has_frequency and not options.get("config"):
        options = {**options, "sample_frequency": sample_rate}
    extractor = _native.FeatureExtractor(kind, option_words(options))
    if sample_rate is _DEFAULT_RATE:
        sample_rate = _assumed_rate(extractor.sample_rate(), options)
    return extractor.compute(decode_utterance(samples, full_scale), sample_rate, full_scale)


def _assumed_rate(feature_rate: int, options: dict[str, Option]) -> int:
    """The rate of samples that came without one. It warns if the options suggest that the guess may be wrong."""
    if feature_rate == _DEFAULT_RATE:
        return feature_rate
    if options.get("sample_frequency") is None:
        # The features' rate comes from a config file, which says nothing about these samples.
        assumed_rate: int = _DEFAULT_RATE
        is_doubtful = True
    else:
        assumed_rate = feature_rate
        is_doubtful = bool(options.get("allow_downsample") or options.get("allow_upsample"))
    if is_doubtful:
        warn(f"The samples are taken to have a rate of {assumed_rate} Hz; `sample_rate` states their rate")
    return assumed_rate
