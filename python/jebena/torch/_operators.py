"""ONNX's operators in PyTorch, as far as the exporter uses them. An attribute is a keyword argument."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn import functional


class Element(IntEnum):
    """ONNX's codes for the types of element."""

    FLOAT = 1
    INT64 = 7
    BOOL = 9
    DOUBLE = 11


def cast(tensor: Tensor, to: int, features: Tensor) -> Tensor:
    """The exporter casts only to floats. FLOAT is the type of the features, so a module may be made double or half."""
    # Apple's GPUs have no doubles.
    is_double = to == Element.DOUBLE and features.device.type != "mps"
    return tensor.to(features.device, torch.float64 if is_double else features.dtype)


def _integers(tensor: Tensor) -> list[int]:
    return tensor.tolist()


def _on_one_device(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For an operator that may get a mask from the CPU together with a tensor from another device."""

    def apply(*tensors: Tensor) -> Tensor:
        device = next((tensor.device for tensor in tensors if not tensor.is_cpu), None)
        return function(*(tensor.to(device) for tensor in tensors)) if device else function(*tensors)

    return apply


def _divide(dividend: Tensor, divisor: Tensor) -> Tensor:
    return torch.div(dividend, divisor, rounding_mode=None if dividend.is_floating_point() else "trunc")


def _power(base: Tensor, exponent: Tensor | float) -> Tensor:
    """The gradient at 0 is 0. That of a root is infinite there, which would make those of all earlier weights NaN."""
    is_zero = base == 0
    elsewhere = base.masked_fill(is_zero, 1) ** exponent
    return torch.where(is_zero, base.detach() ** exponent, elsewhere)


def _running_sums(tensor: Tensor, axis: Tensor) -> Tensor:
    """Sums of float32 must round as Kaldi's do, since a constant column's standard deviation is all rounding errors.

    On the CPU, PyTorch's `cumsum` would add in double precision.
    """
    if tensor.dtype == torch.float32 and tensor.is_cpu:
        return torch.stack(list(accumulate(tensor.unbind(int(axis)))), int(axis))
    return tensor.cumsum(int(axis))


def _expand(tensor: Tensor, shape: Tensor) -> Tensor:
    # In ONNX, a size of 1 in `shape` leaves the axis as it is.
    sizes = _integers(shape)
    sizes = [1] * (tensor.ndim - len(sizes)) + sizes
    own_sizes = [1] * (len(sizes) - tensor.ndim) + list(tensor.shape)
    return tensor.expand([own if size == 1 else size for own, size in zip(own_sizes, sizes, strict=True)])


def _gather(tensor: Tensor, indexes: Tensor, *, axis: int) -> Tensor:
    picked = tensor.index_select(axis, indexes.reshape(-1).to(tensor.device))
    return picked.reshape(*tensor.shape[:axis], *indexes.shape, *tensor.shape[axis + 1 :])


def _gather_nd(tensor: Tensor, indexes: Tensor, *, batch_dims: int) -> Tensor:
    """Each utterance's own rows: `indexes` is `[batch, times, 1]`."""
    return tensor.gather(batch_dims, indexes.to(tensor.device).expand(-1, -1, tensor.shape[2]))


def _pad(tensor: Tensor, amounts: Tensor, value: Tensor | None = None) -> Tensor:
    """The exporter pads one axis: with zeros before it, or with `value` after it."""
    sizes = _integers(amounts)
    place = next(place for place, size in enumerate(sizes) if size > 0)
    axis = place % tensor.ndim
    shape = list(tensor.shape)
    shape[axis] = sizes[place]
    padding = tensor.new_zeros(shape) if value is None else value.expand(shape)
    return torch.cat([padding, tensor] if place < tensor.ndim else [tensor, padding], axis)


def _reshape(tensor: Tensor, shape: Tensor) -> Tensor:
    # In ONNX, a size of 0 leaves the axis as it is.
    return tensor.reshape([size or tensor.shape[axis] for axis, size in enumerate(_integers(shape))])


def _slice(tensor: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, steps: Tensor | None = None) -> Tensor:
    strides = [1] * len(axes) if steps is None else _integers(steps)
    index = [slice(None)] * tensor.ndim
    for axis, start, end, stride in zip(_integers(axes), _integers(starts), _integers(ends), strides, strict=True):
        index[axis] = slice(start, end, stride)
    return tensor[tuple(index)]


def _transpose(weights: Tensor) -> Tensor:
    # A BLAS multiplies by this copy in the order in which jebena does, and so rounds alike. With a view it may not.
    return weights.t().contiguous()


def _unsqueeze(tensor: Tensor, axes: Tensor) -> Tensor:
    for axis in sorted(_integers(axes)):
        tensor = tensor.unsqueeze(axis)
    return tensor


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def apply(tensor: Tensor, axes: Tensor, *, keepdims: int = 1) -> Tensor:
        return function(tensor, dim=_integers(axes), keepdim=bool(keepdims))

    return apply


OPERATORS: dict[str, Callable[..., Tensor]] = {
    # Element by element.
    "Abs": torch.abs,
    "Add": torch.add,
    "Clip": torch.clamp,
    "Div": _divide,
    "Exp": torch.exp,
    "Identity": lambda tensor: tensor,
    "Log": torch.log,
    "Max": torch.maximum,
    "Min": torch.minimum,
    "Mod": torch.remainder,
    "Mul": torch.mul,
    "Pow": _power,
    "Reciprocal": lambda tensor: _power(tensor, -1.0),
    "Relu": torch.relu,
    "Sigmoid": torch.sigmoid,
    "Softplus": functional.softplus,
    "Sqrt": lambda tensor: _power(tensor, 0.5),
    "Sub": torch.sub,
    "Tanh": torch.tanh,
    # Masks.
    "And": _on_one_device(torch.logical_and),
    "Equal": torch.eq,
    "Greater": torch.gt,
    "GreaterOrEqual": torch.ge,
    "LessOrEqual": torch.le,
    "Not": torch.logical_not,
    "Or": _on_one_device(torch.logical_or),
    "Where": _on_one_device(torch.where),
    # Along an axis.
    "CumSum": _running_sums,
    "LogSoftmax": lambda tensor: tensor.log_softmax(-1),
    "MatMul": torch.matmul,
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceLogSumExp": _reduction(torch.logsumexp),
    "ReduceMax": _reduction(torch.amax),
    "ReduceSum": _reduction(torch.sum),
    "ReduceSumSquare": _reduction(lambda tensor, **how: tensor.square().sum(**how)),
    "Softmax": lambda tensor: tensor.softmax(-1),
    # Shapes.
    "Concat": lambda *tensors, axis: torch.cat(tensors, axis),
    "Expand": _expand,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "Pad": _pad,
    "Range": lambda start, limit, step: torch.arange(int(start), int(limit), int(step), device="cpu"),
    "Reshape": _reshape,
    "Shape": lambda tensor: torch.tensor(tensor.shape, device="cpu"),
    "Slice": _slice,
    "Squeeze": lambda tensor, axes: tensor.squeeze(_integers(axes)),
    "Tile": lambda tensor, repeats: tensor.repeat(_integers(repeats)),
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
