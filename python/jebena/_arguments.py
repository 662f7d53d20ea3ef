"""Brings arguments into the forms that the native half takes.

NumPy is imported only when it is needed, so that the `jebena` command starts without it.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

Name: TypeAlias = "str | os.PathLike[str]"
Floats: TypeAlias = "NDArray[np.float32]"
Option: TypeAlias = "bool | int | float | Name | None"


def floats(values: ArrayLike, what: str, *dimensions: int) -> Floats:
    import numpy as np

    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must be real numbers, not {array.dtype}")
    if array.ndim not in dimensions:
        raise ValueError(
            f"{what} must have {' or '.join(map(str, dimensions))} dimensions, not the shape {array.shape}"
        )
    return np.require(array, np.float32, ("C", "A"))


def samples_of(values: ArrayLike) -> Floats:
    """For a whole utterance, which is never as quiet as audio between -1 and 1 would be."""
    samples = floats(values, "the samples", 1)
    if samples.size and 0 < max(samples.max(), -samples.min()) <= 1 and samples.round().tobytes() != samples.tobytes():
        warnings.warn("the samples lie between -1 and 1, but Kaldi's scale is 32768 times that", stacklevel=3)
    return samples


def storable(values: ArrayLike) -> NDArray[Any]:
    """Keeps float64, and a list of integers. All else becomes float32."""
    import numpy as np

    array = np.asarray(values)
    if array.ndim == 1 and array.dtype.kind in "iu":
        integers = np.require(array, np.int32, ("C", "A"))
        if (integers != array).any():
            raise ValueError("the integers do not fit 32 bits")
        return integers
    single = floats(array, "a matrix or vector", 1, 2)
    return np.require(array, np.float64, ("C", "A")) if array.dtype == np.float64 else single


def words(options: Mapping[str, Option]) -> list[str]:
    """Kaldi's spelling, such as `--num-ceps=20` for `num_ceps=20`."""

    def spell(value: Option) -> str:
        return os.fspath(value) if isinstance(value, os.PathLike) else str(value)

    return [f"--{name.replace('_', '-')}={spell(value)}" for name, value in options.items() if value is not None]
