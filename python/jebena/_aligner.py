"""Forced alignment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias, overload

from . import _native
from ._arguments import Name, option_words
from ._model import Precision
from ._samples import Samples, decode_utterance

Format = Literal["textgrid", "json", "ctm", "csv", "srt", "vtt", "text"]
Pronunciations: TypeAlias = "Mapping[str, str | Sequence[str]]"
Speech: TypeAlias = "tuple[Samples, int, str]"


@dataclass(frozen=True)
class AlignedPhone:
    """A phone, and when it was said, in seconds."""

    text: str
    start: float
    end: float
    gop: float | None
    """Its goodness of pronunciation, if the aligner has `gop=True`. 0 is the best, and lower is worse."""


@dataclass(frozen=True)
class AlignedWord:
    """A word in lower case, and when it was said, in seconds."""

    text: str
    start: float
    end: float
    phones: tuple[AlignedPhone, ...]


@dataclass(frozen=True)
class Alignment:
    """When the words of one utterance were said. What lies between two words is silence."""

    words: tuple[AlignedWord, ...]
    duration: float
    fit: float
    """How well the text fits the audio. 0 is the best, and a wrong text gets a lower value than a right one."""
    log_likelihood: float
    """The mean log-likelihood of a frame."""
    unknown_words: tuple[str, ...]
    """Each word of the text that has no pronunciation, as often as it occurs."""
    transition_ids: tuple[int, ...] = field(default=(), repr=False)
    """Kaldi's alignment: the transition-id of each frame of the model's output. See `Model.pdfs_of`."""

    @property
    def phones(self) -> tuple[AlignedPhone, ...]:
        """The phones of all words, in order."""
        return tuple(phone for word in self.words for phone in word.phones)

    def render(self, format: Format = "textgrid", *, name: str = "audio") -> str:
        """The text of the file that `jebena align` writes for a recording called `name`."""
        return _native.Aligner.render([asdict(word) for word in self.words], self.duration, format, name)


class Aligner:
    """Finds when each word and phone of a known text was said. Threads may share it.

    `model` is a model of the Montreal Forced Aligner, a Kaldi folder or a Vosk folder, or the zip file of any of them.
    `dictionary` is a file, or a mapping such as `{"cat": "K AE T", "the": ["DH AH", "DH IY"]}`. A folder with a decoding
    graph can do without one. The other options are those of `jebena align` and of `load`.

    A pickle of it holds these arguments, and opens the files again.
    """

    def __init__(
        self,
        model: Name,
        dictionary: Name | Pronunciations | None = None,
        *,
        beam: float | None = None,
        retry_beam: float | None = None,
        adapt: bool = True,
        gop: bool = False,
        precision: Precision = "f32",
        device: str = "cpu",
        num_threads: int = 0,
    ) -> None:
        options: dict[str, Any] = {
            "beam": beam,
            "retry_beam": retry_beam,
            "adapt": adapt,
            "gop": gop,
            "precision": precision,
        }
        self._model = os.fspath(model)
        self._reopen = partial(Aligner, self._model, dictionary, device=device, num_threads=num_threads, **options)
        source = _dictionary_source(dictionary)
        self._aligner = _native.Aligner(self._model, source, option_words(options), device, num_threads)
        self.sample_rate = self._aligner.sample_rate()
        """The rate that the model was trained on. Audio of any other rate is resampled."""

    def __reduce__(self) -> tuple[partial[Aligner], tuple[()]]:
        return self._reopen, ()

    def __repr__(self) -> str:
        return f"<jebena.Aligner {self._model!r}: {self.sample_rate} Hz>"

    def align(self, samples: Samples, sample_rate: int, text: str, *, full_scale: float | None = None) -> Alignment:
        """Aligns one utterance of any length. `samples` and `full_scale` are as in `Model.score`.

        Raises `ValueError` if no path within the beams reaches the end of the text.
        """
        (outcome,) = self.align_speaker([(samples, sample_rate, text)], full_scale=full_scale, return_exceptions=True)
        if isinstance(outcome, ValueError):
            raise outcome
        return outcome

    @overload
    def align_speaker(
        self, utterances: Iterable[Speech], *, full_scale: float | None = None, return_exceptions: Literal[False] = ...
    ) -> list[Alignment]: ...

    @overload
    def align_speaker(
        self, utterances: Iterable[Speech], *, full_scale: float | None = None, return_exceptions: Literal[True]
    ) -> list[Alignment | ValueError]: ...

    def align_speaker(
        self, utterances: Iterable[Speech], *, full_scale: float | None = None, return_exceptions: bool = False
    ) -> list[Alignment] | list[Alignment | ValueError]:
        """Aligns one speaker's utterances in parallel. Each is a tuple of the samples, their rate and the text.

        That is more exact than one by one, since the model adapts to all of them together. An utterance that cannot be
        aligned raises `ValueError`. With `return_exceptions`, the error takes its place in the list.
        """
        speech = [(decode_utterance(samples, full_scale), rate, text) for samples, rate, text in utterances]
        outcomes: list[Alignment | ValueError] = []
        for index, outcome in enumerate(self._aligner.align_speaker(speech, full_scale)):
            if not isinstance(outcome, str):
                outcomes.append(_alignment(outcome))
            elif return_exceptions:
                outcomes.append(ValueError(outcome))
            else:
                raise ValueError(f"the utterance at index {index}: {outcome}")
        return outcomes


def _dictionary_source(dictionary: Name | Pronunciations | None) -> dict[str, str | None]:
    if not isinstance(dictionary, Mapping):
        return {"path": None if dictionary is None else os.fspath(dictionary), "text": None}
    lines = []
    for word, pronunciations in dictionary.items():
        if word.split() != [word]:
            raise ValueError(f"a word of the dictionary cannot be empty or hold white space, as {word!r} does")
        for phones in [pronunciations] if isinstance(pronunciations, str) else pronunciations:
            lines.append(" ".join([word, *phones.split()]))
    return {"path": None, "text": "\n".join(lines)}


def _alignment(fields: dict[str, Any]) -> Alignment:
    words = []
    for word in fields["words"]:
        phones = tuple(AlignedPhone(**phone) for phone in word["phones"])
        words.append(AlignedWord(word["text"], word["start"], word["end"], phones))
    unknown_words = tuple(fields["unknown_words"])
    ids = tuple(fields["transition_ids"])
    return Alignment(tuple(words), fields["duration"], fields["fit"], fields["log_likelihood"], unknown_words, ids)
