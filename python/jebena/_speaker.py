"""Who is speaking."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Floats, Name, Option, float_array, option_words
from ._model import Precision
from ._samples import Samples, decode_utterance

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Turn:
    """A stretch of time in which one person speaks, in seconds."""

    speaker: int
    """The speaker's number in this recording, from 1."""
    start: float
    end: float


@dataclass(frozen=True)
class Diarization:
    """Who spoke when in a recording of `duration` seconds."""

    duration: float
    turns: tuple[Turn, ...]
    """They are in order, and do not overlap."""

    @cached_property
    def _turns(self) -> _native.Diarization:
        return _native.Diarization(self.duration, self.turns)

    def __reduce__(self) -> tuple[type[Diarization], tuple[float, tuple[Turn, ...]]]:
        return Diarization, (self.duration, self.turns)

    def speaker_of(self, start: float, end: float) -> int | None:
        """Who speaks longest between two times, such as a word's, or else nearest to them. None without any turn."""
        return self._turns.speaker_of(start, end)

    def rttm(self, name: str) -> str:
        """The lines of an RTTM file, for the recording `name`."""
        return self._turns.rttm(name)

    def textgrid(self) -> str:
        """A Praat TextGrid, with the one tier `speakers`."""
        return self._turns.textgrid()


class SpeakerModel:
    """Describes a voice by a vector, compares voices, and tells who spoke when. Threads may share it.

    `path` is one of Vosk's speaker folders, the folder of a Kaldi x-vector network or of its recipe, or a zip file of one.
    `backend` names the folder with `mean.vec`, `transform.mat` and `plda`, if there are several or it lies elsewhere.
    `features`, `precision`, `device` and `num_threads` are as in `RecognizerModel`.

    A pickle of it holds these arguments, and opens the files again.
    """

    def __init__(
        self,
        path: Name,
        *,
        backend: Name | None = None,
        features: Mapping[str, Option] | None = None,
        precision: Precision = "f32",
        device: str = "cpu",
        num_threads: int = 0,
    ) -> None:
        engine: dict[str, Any] = {"precision": precision, "device": device, "num_threads": num_threads}
        self._reopen = partial(SpeakerModel, os.fspath(path), backend=backend, features=features, **engine)
        settings = {
            "backend": None if backend is None else os.fspath(backend),
            "feature_options": option_words(features or {}),
            "engine": (device, num_threads, precision),
        }
        self._model = _native.SpeakerModel(os.fspath(path), settings)
        self.dim = self._model.dim()
        """The length of a vector."""
        self.has_plda = self._model.has_plda()
        """Whether its scores are a PLDA's log-likelihood ratios. If not, they are cosines."""

    def __reduce__(self) -> tuple[partial[SpeakerModel], tuple[()]]:
        return self._reopen, ()

    def embed(self, samples: Samples, sample_rate: int, *, full_scale: float | None = None) -> Floats:
        """The vector of half a second or more of one speaker. `samples` and `full_scale` are as in `Model.score`."""
        return self._model.embed(decode_utterance(samples, full_scale), sample_rate, full_scale)

    def score(self, a: ArrayLike, b: ArrayLike) -> float:
        """How alike the voices of two of the model's vectors are. Higher is more alike."""
        return self._model.score(float_array(a, "a vector", 1), float_array(b, "a vector", 1))

    def diarize(
        self,
        samples: Samples,
        sample_rate: int,
        *,
        num_speakers: int | None = None,
        threshold: float | None = None,
        segments: Iterable[tuple[float, float]] | None = None,
        full_scale: float | None = None,
        **options: Option,
    ) -> Diarization:
        """Who spoke when.

        Give `num_speakers` if it is known. Otherwise two speakers are one when their mean score reaches `threshold`.
        `segments` are the starts and ends of the speech in seconds; without them, whatever is loud enough counts. The
        other options are those of `jebena speakers`: `window`, `period`, `target_energy` and `cmn_by_segment`.
        """
        if num_speakers is not None and num_speakers < 1:
            raise ValueError(f"num_speakers must be 1 or more, not {num_speakers}")
        given = {"num_speakers": num_speakers, "threshold": threshold, **options}
        settings = {name: str(value) for name, value in given.items() if value is not None}
        floats = decode_utterance(samples, full_scale)
        times = None if segments is None else list(segments)
        turns = self._model.diarize(floats, sample_rate, full_scale, times, settings)
        return Diarization(len(floats) / sample_rate, tuple(Turn(**fields) for fields in turns))
