"""Kaldi's data directories."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from . import _native
from ._arguments import Floats, Name
from ._warnings import warn


@dataclass(frozen=True)
class Utterance:
    """What a data directory says of one utterance. Without `segments`, it is a whole recording."""

    key: str
    recording: str
    """Its key in `wav.scp`."""
    location: str
    """The file name or the command that `wav.scp` gives."""
    start: float
    """In seconds from the start of the recording."""
    end: float | None
    """None for the end of the recording."""
    channel: int | None
    """The channel that `segments` names, if any."""
    speaker: str | None
    """From `utt2spk`."""
    text: str | None
    """From `text`."""


class DataDir(Mapping[str, Utterance]):
    """A data directory's utterances by key, in the order of their recordings. See `read_data_dir`."""

    def __init__(self, path: Name, allow_pipes: bool = False) -> None:
        self._path = os.fspath(path)
        self._allow_pipes = allow_pipes
        self._utterances = {fields["key"]: Utterance(**fields) for fields in _native.read_data_dir(self._path)}
        # The location that was read last, and its audio. A recording's utterances mostly follow each other.
        self._latest: tuple[str, _native.Recording] | None = None

    def __getitem__(self, key: str) -> Utterance:
        return self._utterances[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._utterances)

    def __len__(self) -> int:
        return len(self._utterances)

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_latest": None}

    def __repr__(self) -> str:
        return f"<jebena.DataDir {self._path!r}: {len(self)} utterances>"

    def read_wave(self, key: str) -> tuple[Floats, int]:
        """Returns the samples of an utterance, cut as `extract-segments` does, and the sample rate."""
        utterance = self[key]
        recording = self._recording(utterance.location)
        if utterance.channel is None and recording.channels() > 1:
            warn(f"Taking the first of the {recording.channels()} channels of {utterance.recording}")
        return recording.cut(utterance), recording.sample_rate()

    def _recording(self, location: str) -> _native.Recording:
        latest = self._latest
        if latest is None or latest[0] != location:
            latest = self._latest = (location, _native.Recording(location, self._allow_pipes))
        return latest[1]


def read_data_dir(path: Name, *, allow_pipes: bool = False) -> DataDir:
    """Reads a folder's `wav.scp`, and its `segments`, `text` and `utt2spk` if it has them. Audio is read when asked for.

    As in Kaldi, the names in `wav.scp` count from the working directory.
    """
    return DataDir(path, allow_pipes)
