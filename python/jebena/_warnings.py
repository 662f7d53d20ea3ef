"""Warnings that point at the caller's own line. The native half raises the library's warnings through here."""

from __future__ import annotations

import sys
import warnings
from types import FrameType


def warn(message: str) -> None:
    """Raises a `UserWarning` at the innermost line that is outside this package."""
    frame = sys._getframe()
    stacklevel = 1
    while _is_internal(frame) and frame.f_back is not None:
        frame = frame.f_back
        stacklevel += 1
    warnings.warn(message, stacklevel=stacklevel)


def _is_internal(frame: FrameType) -> bool:
    module: str = frame.f_globals.get("__name__", "")
    # A `Table` inherits methods such as `get` and `items` from `collections.abc`.
    return module.startswith("jebena.") or module == "collections.abc"
