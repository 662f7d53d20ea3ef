"""Brings arguments into the forms that the native half takes.

NumPy is imported only when it is needed, so that the `jebena` command starts without it.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Name: TypeAlias = "str | os.PathLike[str]"
Floats: TypeAlias = "NDArray[np.float32]"
Ids: TypeAlias = "NDArray[np.int32]"
# The name of a weight, its shape, and its values as one list.
FlatWeight: TypeAlias = "tuple[str, list[int], Floats]"
Option: TypeAlias = "bool | int | float | Name | None"

# NumPy's codes for kinds of element: boolean, signed and unsigned integer, and float.
_REAL_KINDS = "biuf"
_INTEGER_KINDS = "iu"
# The native half reads an array as one slice.
_NATIVE_LAYOUT: Final = ("C_CONTIGUOUS", "ALIGNED")


class Default(int):
    """The default of an integer parameter. It equals the plain number, but shows that the caller gave none."""


def float_array(values: ArrayLike, description: str, *allowed_dimensions: int) -> Floats:
    """The values as contiguous float32, copied only if necessary. An error calls them `description`."""
    import numpy as np

    array = np.asarray(values)
    if array.dtype.kind not in _REAL_KINDS:
        raise TypeError(f"{description} must be real numbers, not {array.dtype}")
    if array.ndim not in allowed_dimensions:
        wanted = " or ".join(map(str, allowed_dimensions))
        raise ValueError(f"{description} must have {wanted} dimensions, not the shape {array.shape}")
    return np.require(array, np.float32, _NATIVE_LAYOUT)


def storable_array(values: ArrayLike) -> NDArray[Any]:
    """The values in a type that Kaldi's files have: int32 for a list of integers, float64 if given, else float32."""
    import numpy as np

    array = np.asarray(values)
    if array.ndim == 1 and array.dtype.kind in _INTEGER_KINDS:
        integers = np.require(array, np.int32, _NATIVE_LAYOUT)
        if (integers != array).any():
            raise ValueError("the integers do not fit 32 bits")
        return integers
    if array.dtype == np.float64 and array.ndim in (1, 2):
        return np.require(array, np.float64, _NATIVE_LAYOUT)
    return float_array(array, "a matrix or vector", 1, 2)


def flat_weights(weights: Mapping[str, ArrayLike]) -> list[FlatWeight]:
    flat = []
    for name, values in weights.items():
        array = float_array(values, f"the weight {name}", 1, 2)
        flat.append((name, list(array.shape), array.reshape(-1)))
    return flat


def named_weights(weights: list[FlatWeight]) -> dict[str, Floats]:
    return {name: values.reshape(shape) for name, shape, values in weights}


def id_array(values: ArrayLike, description: str) -> Ids:
    """The values as contiguous int32. An error calls them `description`."""
    import numpy as np

    array = np.asarray(values)
    # NumPy takes an empty list for one of floats.
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in _INTEGER_KINDS):
        raise TypeError(f"{description} must be a list of integers, not {array.dtype} of the shape {array.shape}")
    return np.require(storable_array(array), np.int32)


def option_words(options: Mapping[str, Option]) -> list[str]:
    """Keywords as Kaldi spells them, such as `--num-ceps=20` for `num_ceps=20`. Those that are None are left out."""
    words = []
    for name, value in options.items():
        if value is None:
            continue
        text = os.fspath(value) if isinstance(value, os.PathLike) else str(value)
        words.append(f"--{name.replace('_', '-')}={text}")
    return words
