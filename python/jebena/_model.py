"""Models and model folders."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from . import _native
from ._arguments import Floats, Name, Option, floats, samples_of, words

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Precision = Literal["f32", "bf16", "int8", "f16"]


def load(
    path: Name,
    *,
    output_node: str | None = None,
    precision: Precision = "f32",
    device: str = "cpu",
    num_threads: int = 0,
    allow_pipes: bool = False,
    **options: Option,
) -> Model:
    """Opens an nnet1, nnet2, nnet3 or GMM model, or a Vosk or Kaldi online model folder.

    `device` is "cpu", "gpu" or "gpu:N", and 0 threads are as many as this process may run.

    The other options of a model are those of `jebena convert`, such as `frame_subsampling_factor=3`, `use_priors=True`,
    `xvector=True`, `feature_transform=PATH` or `class_frame_counts=PATH`. Those of a folder override its features', such
    as `dither=0`.
    """
    source = os.fspath(path), words({"output_node": output_node, **options})
    return Model(source, (device, num_threads, precision), allow_pipes)


class Model:
    """A model, from `load`. Threads may share it. It keeps the bytes of its files, so a pickle of it stands alone."""

    def __init__(
        self,
        source: tuple[str, list[str]],
        engine: tuple[str, int, str],
        allow_pipes: bool = False,
        files: list[tuple[str, bytes]] | None = None,
    ) -> None:
        self._source, self._engine = source, engine
        self._model = _native.Model(source, engine, allow_pipes, files)
        self.input_dim, self.ivector_dim, self.output_dim = self._model.dims()
        self.sample_rate = self._model.sample_rate()
        """What a folder's features want; None for a model file."""

    def __reduce__(self) -> tuple[type[Model], tuple[object, ...]]:
        return Model, (self._source, self._engine, False, self._model.files())

    def __repr__(self) -> str:
        kind, device, precision = self._model.description()
        inputs = [f"{self.sample_rate} Hz audio"] if self.sample_rate else []
        inputs += [f"{self.input_dim} features" + (f" + {self.ivector_dim} i-vector" if self.ivector_dim else "")]
        sizes = " -> ".join([*inputs, f"{self.output_dim} outputs"])
        return f"<jebena.Model {self._source[0]!r}: {kind}, {sizes}, {precision} on {device}>"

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
        import numpy as np

        if ivector_period < 1:
            raise ValueError(f"ivector_period must be positive, not {ivector_period}")

        def prepare(features: ArrayLike, ivector: ArrayLike | None) -> tuple[Floats, Floats | None, int]:
            frames = floats(features, "the features", 2)
            if ivector is None:
                return frames, None, 0
            rows = floats(ivector, "the i-vector", 1, 2)
            return (frames, rows[None], 0) if rows.ndim == 1 else (frames, rows, ivector_period)

        if not isinstance(features, list | tuple) or (features and np.ndim(features[0]) < 2):
            return self._compute([prepare(features, ivector)])[0]
        ivectors = [None] * len(features) if ivector is None else ivector
        if len(ivectors) != len(features):
            raise ValueError(f"{len(features)} utterances need as many i-vectors, not {len(ivectors)}")
        return self._compute(list(map(prepare, features, ivectors)))

    def _compute(self, utterances: list[tuple[Floats, Floats | None, int]]) -> list[Floats]:
        outputs = self._model.compute(utterances)
        return [row.reshape(-1) for row in outputs] if self._model.is_embedding() else outputs

    def score(self, samples: ArrayLike, sample_rate: int) -> Floats:
        """Scores audio with a folder, as `jebena score` does. Samples are on the scale of 16-bit integers."""
        return self._model.score(samples_of(samples), sample_rate)

    def stream(self, sample_rate: int | None = None) -> AudioStream:
        """Begins an utterance whose samples come a few at a time, by default at the folder's rate."""
        return AudioStream(self._model.audio_stream(sample_rate or self.sample_rate or 0))

    def stream_features(self, ivector: ArrayLike | None = None) -> FrameStream:
        """Begins an utterance whose features come a few frames at a time."""
        stream = FrameStream(self._model.frame_stream())
        if ivector is not None:
            stream.set_ivector(ivector)
        return stream

    def weights(self) -> dict[str, Floats]:
        """A copy of every parameter, named and laid out as `jebena convert` writes them to safetensors."""
        return {name: values.reshape(shape) for name, shape, values in self._model.weights()}

    def save(self, path: Name, *, binary: bool = True, allow_pipes: bool = False) -> None:
        """Writes the model in Kaldi's format; of a folder, its `final.mdl`."""
        self._model.save(os.fspath(path), binary, allow_pipes)

    def to_onnx(self, path: Name, *, allow_pipes: bool = False) -> None:
        """Writes what calling the model computes, with the options that it was loaded with."""
        self._model.to_onnx(os.fspath(path), allow_pipes)


class AudioStream:
    """From `Model.stream`."""

    def __init__(self, stream: _native.AudioStream) -> None:
        self._stream = stream

    def push(self, samples: ArrayLike) -> Floats:
        """Takes any number of samples, and returns the frames that are now ready, which may be none."""
        return self._stream.push(floats(samples, "the samples", 1))

    def finish(self) -> Floats:
        """Ends the utterance, and returns the rest of its frames."""
        return self._stream.finish()


class FrameStream:
    """From `Model.stream_features`."""

    def __init__(self, stream: _native.FrameStream) -> None:
        self._stream = stream

    def set_ivector(self, ivector: ArrayLike) -> None:
        """For all that is computed from now on. It starts as zeros."""
        self._stream.set_ivector(floats(ivector, "the i-vector", 1))

    def push(self, features: ArrayLike) -> Floats:
        """Takes any number of frames, and returns the output frames that are now ready, which may be none."""
        return self._stream.push(floats(features, "the features", 2))

    def finish(self) -> Floats:
        """Ends the utterance, and returns the rest of its frames."""
        return self._stream.finish()
