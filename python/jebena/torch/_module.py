"""A Kaldi model as a `torch.nn.Module`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from .._arguments import Name, flat_weights
from .._info import ModelInfo
from .._model import Model
from .._model import load as load_model
from ._program import Program

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def load(
    path: Name,
    *,
    weights: Mapping[str, ArrayLike] | Name | None = None,
    device: torch.device | str = "cpu",
    **options: Any,
) -> Module:
    """Opens a model or a model folder that converts to ONNX.

    `device` is one of PyTorch's, or "gpu" or "gpu:N". The other arguments are those of `jebena.load`.
    """
    if isinstance(device, str):
        device = device.replace("gpu", "cuda")
    # This model only describes and saves, so it needs no threads.
    model = load_model(path, weights=weights, **{"num_threads": 1, **options})
    return Module(model).to(device)


class Module(torch.nn.Module):
    """Computes what `model` does on an utterance that is taken as one chunk, and has gradients.

    Its `state_dict()` has the names of `model.weights()`. The weights that Kaldi trains, and that the output depends
    on, are parameters. The others are buffers. `train()` changes nothing: there is no dropout, and a batch norm uses
    its stored statistics.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        # A later `set_weights` on the caller's model must not change what this one saves.
        self._model = model._snapshot()
        traced = self._model._model.trace()
        self._equal_lengths = Program(traced["equal_lengths"])
        self._own_lengths = Program(traced["own_lengths"])

        weights = {} if model.info.family == "gmm" else model.weights()
        self._weight_names = list(weights)
        for name, values in weights.items():
            owner, role = self._place_of(name)
            tensor = torch.from_numpy(values)
            if name in traced["learnt"]:
                owner._parameters[role] = torch.nn.Parameter(tensor)
            else:
                owner._buffers[role] = tensor

    @property
    def info(self) -> ModelInfo:
        """As in `jebena.Model`."""
        return self._model.info

    def _place_of(self, name: str) -> tuple[torch.nn.Module, str]:
        """The submodule that holds a weight, and the weight's name there. Submodules are made as they are needed.

        PyTorch's own calls for this refuse a name such as `type` or `forward`, which a component may have.
        """
        *path, role = name.split(".")
        owner: torch.nn.Module = self
        for part in path:
            child = owner._modules.get(part)
            if child is None:
                child = owner._modules[part] = torch.nn.Module()
            owner = child
        return owner, role

    def _weights(self) -> dict[str, Tensor]:
        """The weights as they are now, also if PyTorch has pruned, parametrised or replaced them."""
        return {name: getattr(*self._place_of(name)) for name in self._weight_names}

    def forward(
        self,
        features: Tensor | ArrayLike,
        ivector: Tensor | ArrayLike | None = None,
        lengths: Tensor | ArrayLike | None = None,
    ) -> Tensor:
        """From `features` of the shape `[batch, frames, dim]` to `[batch, ceil(frames / subsampling), output_dim]`.

        `ivector` is `[batch, ivector_dim]`. `lengths` has the number of frames of each utterance in a padded batch.
        Each then gets the result that it would alone, followed by zeros. With `xvector=True` the result is
        `[batch, output_dim]`.
        """
        weights = self._weights()
        frames = _like_weights(features, weights)
        if frames.ndim != 3 or frames.shape[1] == 0 or frames.shape[2] != self._model.input_dim:
            wanted = f"[batch, frames, {self._model.input_dim}], with at least one frame"
            raise ValueError(f"the features must have the shape {wanted}, not {list(frames.shape)}")

        inputs = {"features": frames}
        if ivector is not None:
            inputs["ivector"] = torch.as_tensor(ivector, dtype=frames.dtype, device=frames.device)
        self._check_ivector(inputs.get("ivector"), len(frames))
        if lengths is None:
            return self._equal_lengths.run(inputs, weights)
        inputs["lengths"] = _checked_lengths(lengths, frames)
        return self._own_lengths.run(inputs, weights)

    def _check_ivector(self, ivector: Tensor | None, batch_size: int) -> None:
        wanted = [batch_size, self._model.ivector_dim]
        if self._model.ivector_dim == 0:
            if ivector is not None:
                raise ValueError("the model takes no i-vector, but one was given")
        elif ivector is None:
            raise ValueError(f"the model needs an i-vector for each utterance, in the shape {wanted}")
        elif list(ivector.shape) != wanted:
            raise ValueError(f"the i-vectors must have the shape {wanted}, not {list(ivector.shape)}")

    def save(self, path: Name, *, binary: bool = True, allow_pipes: bool = False) -> None:
        """Writes the model with its present weights, in the Kaldi format that it came in; of a folder, its `final.mdl`.

        Raises `ValueError`, and writes nothing, if training has made a weight NaN or infinite.
        """
        weights = {name: tensor.detach().cpu().float().numpy() for name, tensor in self._weights().items()}
        self._model._model.save_copy(flat_weights(weights), os.fspath(path), binary, allow_pipes)

    def extra_repr(self) -> str:
        info = self.info
        return (
            f"{info.family}, input_dim={info.input_dim}, ivector_dim={info.ivector_dim}, output_dim={info.output_dim}"
        )


def _like_weights(features: Tensor | ArrayLike, weights: dict[str, Tensor]) -> Tensor:
    """The features in the type and on the device of the weights. A model without weights follows its features."""
    tensor = torch.as_tensor(features)
    if weights:
        return tensor.to(next(iter(weights.values())))
    return tensor if tensor.is_floating_point() else tensor.float()


def _checked_lengths(lengths: Tensor | ArrayLike, features: Tensor) -> Tensor:
    """The lengths as int64 on the CPU, where a program keeps its integers."""
    batch_size, frames, _ = features.shape
    counts = torch.as_tensor(lengths, device="cpu")
    if counts.is_floating_point() or counts.dtype == torch.bool:
        raise TypeError(f"the lengths must be integers, not {counts.dtype}")
    if counts.shape != (batch_size,):
        raise ValueError(f"the lengths must have the shape [{batch_size}], not {list(counts.shape)}")
    if ((counts < 0) | (counts > frames)).any():
        raise ValueError(f"each length must be from 0 to the {frames} frames of the features, not {counts.tolist()}")
    return counts.long()
