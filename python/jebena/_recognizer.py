"""Speech recognition."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from . import _native
from ._arguments import Name, Option, option_words
from ._model import Precision
from ._samples import SampleDecoder, Samples, decode_utterance
from ._speaker import SpeakerModel


@dataclass(frozen=True)
class Word:
    """A word, and when it was said, in seconds."""

    text: str
    start: float
    end: float
    confidence: float | None
    """The probability that it is right. The words of an alternative have none."""


@dataclass(frozen=True)
class Alternative:
    """One word sequence that an utterance may have been."""

    words: tuple[Word, ...]
    score: float
    """Its log-likelihood. Only differences mean anything."""

    @property
    def text(self) -> str:
        return _join(self.words)


@dataclass(frozen=True)
class Recognition:
    """What was recognised in one utterance, which lasts from `start` to `end` seconds."""

    words: tuple[Word, ...]
    """The words with the fewest expected errors. There may be none."""
    start: float
    end: float
    alternatives: tuple[Alternative, ...]
    """The best word sequences, best first, if the recogniser has `max_alternatives`."""
    speaker: tuple[float, ...] | None
    """The voice's vector, if the recogniser has a `speaker_model` and heard half a second of speech."""

    @property
    def text(self) -> str:
        return _join(self.words)


class RecognizerModel:
    """An acoustic model with its decoding graph and its words. Any number of recognisers and threads may share it.

    `path` is a Vosk folder, a Kaldi online or experiment folder, or its zip file. `graph` names the folder of a graph that
    lies elsewhere. `features` overrides the options of the folder's features, as in `{"allow_upsample": True}`. The other
    options override those of its decoder, such as `beam=10`. `precision`, `device` and `num_threads` are as in `load`.

    A pickle of it holds these arguments, and opens the files again.
    """

    def __init__(
        self,
        path: Name,
        *,
        graph: Name | None = None,
        features: Mapping[str, Option] | None = None,
        precision: Precision = "f32",
        device: str = "cpu",
        num_threads: int = 0,
        **options: Option,
    ) -> None:
        self._path = os.fspath(path)
        engine: dict[str, Any] = {"precision": precision, "device": device, "num_threads": num_threads}
        keywords = {**engine, **options}
        self._reopen = partial(RecognizerModel, self._path, graph=graph, features=features, **keywords)
        settings = {
            "graph": None if graph is None else os.fspath(graph),
            "feature_options": option_words(features or {}),
            "decoder_options": option_words(options),
            "engine": (device, num_threads, precision),
        }
        self._model = _native.RecognizerModel(self._path, settings)
        self.sample_rate = self._model.sample_rate()
        """The rate that the model was trained on."""
        self.takes_grammars = self._model.takes_grammars()
        """Whether a recogniser can have a `grammar`, which needs a model with `HCLr.fst`."""

    def __reduce__(self) -> tuple[partial[RecognizerModel], tuple[()]]:
        return self._reopen, ()

    def __repr__(self) -> str:
        return f"<jebena.RecognizerModel {self._path!r}: {self.sample_rate} Hz>"

    def __contains__(self, word: str) -> bool:
        """Whether the model knows this word."""
        return self._model.knows(word)


class Recognizer:
    """Turns one source of audio into words, as the audio arrives or from a whole recording.

    `model` is a `RecognizerModel`, or a path to open as one. `sample_rate` is that of the audio, and by default the model's.
    `full_scale` is as in `Model.score`. Times count from the first sample that was ever pushed.

    Ctrl-C ends a long `push`. The utterance is then lost, and the next push starts afresh.
    """

    def __init__(
        self,
        model: RecognizerModel | Name,
        sample_rate: int | None = None,
        *,
        grammar: Iterable[str] | None = None,
        max_alternatives: int = 0,
        speaker_model: SpeakerModel | None = None,
        full_scale: float | None = None,
    ) -> None:
        if max_alternatives < 0:
            raise ValueError(f"max_alternatives cannot be negative, as {max_alternatives} is")
        self.model = model if isinstance(model, RecognizerModel) else RecognizerModel(model)
        self.sample_rate = self.model.sample_rate if sample_rate is None else sample_rate
        self._full_scale = full_scale
        self._decoder = SampleDecoder(full_scale)
        self._recognizer = _native.Recognizer(self.model._model, self.sample_rate, full_scale)
        self._recognizer.set_max_alternatives(max_alternatives)
        if grammar is not None:
            self.set_grammar(grammar)
        if speaker_model is not None:
            self._recognizer.set_speaker_model(speaker_model._model)

    def push(self, samples: Samples) -> bool:
        """Takes any number of samples, and says whether the utterance is then at an endpoint, such as a pause.

        Bytes are 16-bit PCM, and may end in the middle of a sample. Answer each endpoint with `result` or `reset`.
        """
        return self._recognizer.push(self._decoder.decode(samples))

    def partial_text(self) -> str:
        """The likeliest words of the utterance so far. They may still change."""
        return self._recognizer.partial_text()

    def partial_words(self) -> tuple[Word, ...]:
        """The same with times and confidences, and without a word that is still being spoken. It is slower."""
        return _words(self._recognizer.partial_words())

    def result(self) -> Recognition | None:
        """Ends the utterance, and returns what was said. None if too little has been pushed since the last."""
        fields = self._recognizer.result()
        return None if fields is None else _recognition(fields)

    def finish(self) -> Recognition | None:
        """Ends the audio, and returns its last utterance. The recogniser can then take other audio."""
        fields = self._recognizer.finish()
        self._decoder.finish()
        self._decoder = SampleDecoder(self._full_scale)
        return None if fields is None else _recognition(fields)

    def reset(self) -> None:
        """Ends the utterance, and drops what was said."""
        self._recognizer.reset()

    def transcribe(self, samples: Samples) -> list[Recognition]:
        """The utterances of a whole recording that have words, with times from its start.

        It is faster than `push`, uses more than one core, and leaves alone what has been pushed.
        """
        floats = decode_utterance(samples, self._full_scale)
        return [_recognition(fields) for fields in self._recognizer.transcribe(floats)]

    def set_grammar(self, phrases: Iterable[str] | None) -> None:
        """Recognises only the words of these phrases, and favours their order. None restores the model's grammar.

        Many models have the word `[unk]`, which stands for all others. Raises `ValueError` within an utterance.
        """
        if isinstance(phrases, str):
            raise TypeError("a grammar is a list of phrases, not one string")
        self._recognizer.set_grammar([] if phrases is None else list(phrases))

    def set_endpoints(
        self,
        *,
        initial_silence: float | None = None,
        final_silence: float | None = None,
        max_length: float | None = None,
    ) -> None:
        """Sets the seconds after which an utterance ends. Those that are not given are the model's.

        They are usually 5 of silence without any speech, 0.5 of silence after speech, and 20 in all. Where the words do
        not seem complete, the recogniser waits up to a second longer than `final_silence`.
        """
        for seconds in (initial_silence, final_silence, max_length):
            if seconds is not None and not seconds >= 0:
                raise ValueError(f"a time must be 0 or more seconds, not {seconds}")
        self._recognizer.set_endpoints(initial_silence, final_silence, max_length)


def _join(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def _words(words: list[dict[str, Any]]) -> tuple[Word, ...]:
    return tuple(Word(**fields) for fields in words)


def _recognition(fields: dict[str, Any]) -> Recognition:
    alternatives = tuple(Alternative(_words(item["words"]), item["score"]) for item in fields["alternatives"])
    speaker = None if fields["speaker"] is None else tuple(fields["speaker"])
    return Recognition(_words(fields["words"]), fields["start"], fields["end"], alternatives, speaker)
