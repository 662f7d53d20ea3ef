"""Who is speaking."""

from __future__ import annotations

import os
from functools import partial

from . import _native
from ._arguments import Floats, Name
from ._samples import Samples, decode_utterance


class SpeakerModel:
    """One of Vosk's speaker folders, which describes a voice by a vector. Compare two vectors by their cosine."""

    def __init__(self, path: Name, *, device: str = "cpu", num_threads: int = 0) -> None:
        self._reopen = partial(SpeakerModel, os.fspath(path), device=device, num_threads=num_threads)
        self._model = _native.SpeakerModel(os.fspath(path), device, num_threads)
        self.dim = self._model.dim()
        """The length of a vector."""

    def __reduce__(self) -> tuple[partial[SpeakerModel], tuple[()]]:
        return self._reopen, ()

    def embed(self, samples: Samples, sample_rate: int, *, full_scale: float | None = None) -> Floats:
        """The vector of half a second or more of one speaker. `samples` and `full_scale` are as in `Model.score`."""
        return self._model.embed(decode_utterance(samples, full_scale), sample_rate, full_scale)
