"""Models and model folders."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

from . import _native
from ._arguments import (
    FlatWeight,
    Floats,
    Ids,
    Name,
    Option,
    flat_weights,
    float_array,
    id_array,
    named_weights,
    option_words,
)
from ._info import ModelInfo
from ._samples import SampleDecoder, Samples, decode_utterance

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Precision = Literal["f32", "int16", "bf16", "int8", "f16"]


def load(
    path: Name,
    *,
    weights: Mapping[str, ArrayLike] | Name | None = None,
    output_node: str | None = None,
    precision: Precision = "f32",
    device: str = "cpu",
    num_threads: int = 0,
    allow_pipes: bool = False,
    **options: Option,
) -> Model:
    """Opens an nnet1, nnet2, nnet3 or GMM model, or a Vosk or Kaldi online model folder or its zip file.

    `device` is "cpu", "gpu" or "gpu:N", and 0 threads are as many as this process may run. `weights` is as in
    `Model.set_weights`.

    The other options of a model are those of `jebena convert`, such as `frame_subsampling_factor=3`, `use_priors=True`,
    `xvector=True`, `feature_transform=PATH` or `class_frame_counts=PATH`. Those of a folder override its features', such
    as `dither=0`.
    """
    source = (os.fspath(path), option_words({"output_node": output_node, **options}))
    engine = (device, num_threads, precision)
    new_weights = None if weights is None else _read_weights(weights, allow_pipes)
    return Model(source, engine, allow_pipes, weights=new_weights)


def _read_weights(weights: Mapping[str, ArrayLike] | Name, allow_pipes: bool) -> list[FlatWeight]:
    if isinstance(weights, Mapping):
        return flat_weights(weights)
    return _native.read_weights(os.fspath(weights), allow_pipes)


class _Utterance(NamedTuple):
    """The inputs of one utterance, as the native half takes them."""

    features: Floats
    ivectors: Floats | None
    # The frames for each row of `ivectors`, or 0 if its one row serves the whole utterance.
    ivector_period: int


def _utterance(features: ArrayLike, ivector: ArrayLike | None, ivector_period: int) -> _Utterance:
    frames = float_array(features, "the features", 2)
    if ivector is None:
        return _Utterance(frames, ivectors=None, ivector_period=0)
    ivectors = float_array(ivector, "the i-vector", 1, 2)
    if ivectors.ndim == 1:
        return _Utterance(frames, ivectors.reshape(1, ivectors.size), ivector_period=0)
    return _Utterance(frames, ivectors, ivector_period)


def _is_list_of_utterances(features: Any) -> bool:
    """A list of rows is one utterance. A list of matrices is several, and an empty list is none."""
    import numpy as np

    if not isinstance(features, list | tuple):
        return False
    return len(features) == 0 or np.ndim(features[0]) >= 2


class Model:
    """A model, from `load`. Threads may share it. It keeps the bytes of its files, so a pickle of it stands alone."""

    def __init__(
        self,
        source: tuple[str, list[str]],
        engine: tuple[str, int, str],
        allow_pipes: bool = False,
        files: list[tuple[str, bytes]] | None = None,
        weights: list[FlatWeight] | None = None,
    ) -> None:
        """Pickles call this, so its parameters must keep their form.

        `source` is the path and the options in Kaldi's spelling. `engine` is the device, the number of threads and the
        precision. `files`, if given, has the name and the bytes of each file, and stands in for the disk.
        `weights` take the place of those in the files.
        """
        self._source = source
        self._engine = engine
        self._model = _native.Model(source, engine, allow_pipes, files, weights or [])
        self.input_dim, self.ivector_dim, self.output_dim = self._model.dims()
        self.sample_rate = self._model.sample_rate()
        """The rate of audio that a folder wants; None for a model file."""

    def __reduce__(self) -> tuple[type[Model], tuple[object, ...]]:
        allow_pipes = False
        return Model, (self._source, self._engine, allow_pipes, self._model.files(), self._model.new_weights())

    def _snapshot(self) -> Model:
        """A model that shares this one's memory, and that a later `set_weights` leaves alone."""
        snapshot = object.__new__(Model)
        snapshot.__dict__.update(self.__dict__)
        return snapshot

    @cached_property
    def info(self) -> ModelInfo:
        """The family, the dimensions, the context, the subsampling, the names of the nodes, and the phones."""
        fields = self._model.info()
        phones = tuple(fields.pop("phones"))
        symbols = fields.pop("phone_names")
        return ModelInfo(
            input_dim=self.input_dim,
            ivector_dim=self.ivector_dim,
            output_dim=self.output_dim,
            nodes=tuple(fields.pop("nodes")),
            components=dict(fields.pop("components")),
            phones=phones,
            phone_names={phone: symbols[phone] for phone in phones if phone in symbols},
            sample_rate=self.sample_rate,
            **fields,
        )

    def __repr__(self) -> str:
        kind, device, precision = self._model.description()
        path, _ = self._source
        sizes = f"{self.input_dim} features"
        if self.ivector_dim:
            sizes += f" + {self.ivector_dim} i-vector"
        if self.sample_rate:
            sizes = f"{self.sample_rate} Hz audio -> {sizes}"
        return f"<jebena.Model {path!r}: {kind}, {sizes} -> {self.output_dim} outputs, {precision} on {device}>"

    @overload
    def __call__(
        self, features: NDArray[Any], ivector: ArrayLike | None = None, *, ivector_period: int = 10
    ) -> Floats: ...

    @overload
    def __call__(
        self, features: Sequence[NDArray[Any]], ivector: Sequence[ArrayLike] | None = None, *, ivector_period: int = 10
    ) -> list[Floats]: ...

    def __call__(self, features: Any, ivector: Any = None, *, ivector_period: int = 10) -> Floats | list[Floats]:
        """Scores the features of an utterance, one row for each frame, as the family's compute tool does.

        `ivector` is a vector, or a matrix of online i-vectors with a row for each `ivector_period` frames. A list of
        utterances, with a list of i-vectors, runs in parallel and gives a list.
        """
        if ivector_period < 1:
            raise ValueError(f"ivector_period must be positive, not {ivector_period}")
        if not _is_list_of_utterances(features):
            return self._compute([_utterance(features, ivector, ivector_period)])[0]

        ivectors = [None] * len(features) if ivector is None else ivector
        if len(ivectors) != len(features):
            raise ValueError(f"{len(features)} utterances need as many i-vectors, not {len(ivectors)}")
        pairs = zip(features, ivectors, strict=True)
        return self._compute([_utterance(frames, rows, ivector_period) for frames, rows in pairs])

    def _compute(self, utterances: list[_Utterance]) -> list[Floats]:
        outputs = self._model.compute(utterances)
        if self._model.is_embedding():
            # An x-vector comes as a matrix of one row.
            return [matrix.reshape(-1) for matrix in outputs]
        return outputs

    def score(self, samples: Samples, sample_rate: int, *, full_scale: float | None = None) -> Floats:
        """Scores audio with a folder, as `jebena score` does.

        `samples` is an array, or the bytes of 16-bit PCM. An array's values lie between `-full_scale` and `full_scale`,
        which is 32768 by default. Give 1 for the floats of most audio libraries, and `2**31` for 32-bit integers. A
        level that cannot be right raises a warning.
        """
        return self._model.score(decode_utterance(samples, full_scale), sample_rate, full_scale)

    def features(self, samples: Samples, sample_rate: int | None = None, *, full_scale: float | None = None) -> Floats:
        """The features that `score` gives a folder's network, with any pitch and online CMVN.

        An nnet2 network has its i-vectors in the last columns. By default the samples have the folder's rate.
        """
        return self._model.features(decode_utterance(samples, full_scale), self._rate(sample_rate), full_scale)

    def ivectors(
        self, samples: Samples, sample_rate: int | None = None, *, full_scale: float | None = None
    ) -> Floats | None:
        """The online i-vectors that `score` gives a folder's network, or None if the network has no input for them.

        There is a row for each `info.ivector_period` frames. The last has heard the most of the utterance.
        """
        return self._model.ivectors(decode_utterance(samples, full_scale), self._rate(sample_rate), full_scale)

    def _rate(self, sample_rate: int | None) -> int:
        # A model file has no rate. The native half refuses it before it looks at the 0.
        return sample_rate or self.sample_rate or 0

    def stream(self, sample_rate: int | None = None, *, full_scale: float | None = None) -> AudioStream:
        """Begins an utterance whose samples come a few at a time, by default at the folder's rate.

        `full_scale` is as in `score`.
        """
        return AudioStream(self._model.audio_stream(self._rate(sample_rate), full_scale), full_scale)

    def stream_features(self, ivector: ArrayLike | None = None) -> FrameStream:
        """Begins an utterance whose features come a few frames at a time."""
        stream = FrameStream(self._model.frame_stream())
        if ivector is not None:
            stream.set_ivector(ivector)
        return stream

    def pdfs_of(self, transition_ids: ArrayLike) -> Ids:
        """As `ali-to-pdf`: for each frame of an alignment, the column of the scores that it stands for."""
        return self._model.pdfs_of(id_array(transition_ids, "the transition-ids"))

    def phones_of(self, transition_ids: ArrayLike) -> Ids:
        """As `ali-to-phones --per-frame`: for each frame of an alignment, the number of its phone."""
        return self._model.phones_of(id_array(transition_ids, "the transition-ids"))

    def weights(self) -> dict[str, Floats]:
        """A copy of every parameter, named and laid out as `jebena convert` writes them to safetensors."""
        return named_weights(self._model.weights())

    def set_weights(self, weights: Mapping[str, ArrayLike] | Name, *, allow_pipes: bool = False) -> None:
        """Replaces some or all of the `weights()`, from a mapping or from a safetensors file.

        Raises `ValueError`, and changes nothing, for an unknown name, another shape, or a value that is not finite.
        Streams that have begun keep the old weights.
        """
        self._model = self._model.with_weights(_read_weights(weights, allow_pipes))

    def save(self, path: Name, *, binary: bool = True, allow_pipes: bool = False) -> None:
        """Writes the model in Kaldi's format; of a folder, its `final.mdl`."""
        self._model.save(os.fspath(path), binary, allow_pipes)

    def to_onnx(
        self,
        path: Name,
        *,
        lengths: bool = False,
        streaming: bool = False,
        from_audio: bool = False,
        allow_pipes: bool = False,
    ) -> None:
        """Writes what calling the model computes, with the options that it was loaded with.

        As with the flags of `jebena convert`, the file takes a padded batch with `lengths`, a chunk and its caches with
        `streaming`, and a folder's samples with `from_audio`.
        """
        keywords = option_words({"lengths": lengths, "streaming": streaming, "from_audio": from_audio})
        self._model.to_onnx(os.fspath(path), keywords, allow_pipes)


class AudioStream:
    """An utterance whose samples come a few at a time, from `Model.stream`.

    Ctrl-C ends a long `push`. Its scores are then lost, and every later call on the stream raises `ValueError`.
    """

    def __init__(self, stream: _native.AudioStream, full_scale: float | None = None) -> None:
        self._stream = stream
        self._decoder = SampleDecoder(full_scale)

    def push(self, samples: Samples) -> Floats:
        """Takes any number of samples, and returns the frames that are now ready, which may be none.

        Bytes are 16-bit PCM, and may end in the middle of a sample.
        """
        return self._stream.push(self._decoder.decode(samples))

    def finish(self) -> Floats:
        """Ends the utterance, and returns the rest of its frames."""
        scores = self._stream.finish()
        self._decoder.finish()
        return scores


class FrameStream:
    """An utterance whose features come a few frames at a time, from `Model.stream_features`.

    Ctrl-C ends a long `push`. Its scores are then lost, and every later call on the stream raises `ValueError`.
    """

    def __init__(self, stream: _native.FrameStream) -> None:
        self._stream = stream

    def set_ivector(self, ivector: ArrayLike) -> None:
        """Sets the i-vector for all that is computed from now on. It starts as zeros."""
        self._stream.set_ivector(float_array(ivector, "the i-vector", 1))

    def push(self, features: ArrayLike) -> Floats:
        """Takes any number of frames, and returns the output frames that are now ready, which may be none."""
        return self._stream.push(float_array(features, "the features", 2))

    def finish(self) -> Floats:
        """Ends the utterance, and returns the rest of its frames."""
        return self._stream.finish()
