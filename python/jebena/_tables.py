"""Kaldi's tables and single matrices. An array has the type that it is stored with: float32, float64 or int32."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Name, storable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self


# Old corpora have keys in many character sets. These pass through unchanged, as file names do.
def _text(key: bytes) -> str:
    return key.decode(errors="surrogateescape")


def _bytes(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def read_table(rspecifier: str, *, allow_pipes: bool = False) -> Iterator[tuple[str, NDArray[Any]]]:
    """Iterates over the keys and arrays of a table such as `ark:feats.ark` or `scp:feats.scp`."""
    reader = _native.TableReader(rspecifier, allow_pipes)
    return ((_text(key), array) for key, array in iter(reader.next, None))


class Table(Mapping[str, "NDArray[Any]"]):
    """A table's arrays by key. See `open_table`."""

    def __init__(self, rspecifier: str, allow_pipes: bool = False) -> None:
        self._opened = rspecifier, allow_pipes
        self._table = _native.TableLookup(rspecifier, allow_pipes)
        self._keys: list[str] | None = None

    def __getitem__(self, key: str) -> NDArray[Any]:
        array = self._table.get(_bytes(key)) if isinstance(key, str) else None
        if array is None:
            raise KeyError(key)
        return array

    def _all_keys(self) -> list[str]:
        if self._keys is None:
            self._keys = [_text(key) for key in self._table.keys()]  # noqa: SIM118, it is no dict
        return self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._all_keys())

    def __len__(self) -> int:
        return len(self._all_keys())

    def __reduce__(self) -> tuple[type[Table], tuple[str, bool]]:
        return Table, self._opened

    def __repr__(self) -> str:
        return f"<jebena.Table {self._opened[0]!r}>"

    def close(self) -> None:
        self._table.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_table(rspecifier: str, *, allow_pipes: bool = False) -> Table:
    """Opens a table as a mapping, with sorted keys.

    A script file's entries are read when asked for. An archive is read as far as needed, and stays in memory.
    """
    return Table(rspecifier, allow_pipes)


class TableWriter:
    """Takes entries by `write(key, array)` or `writer[key] = array`. See `write_table`."""

    def __init__(self, wspecifier: str, compress: bool = False, allow_pipes: bool = False) -> None:
        self._writer, self._compress = _native.TableWriter(wspecifier, allow_pipes), compress

    def write(self, key: str, array: ArrayLike) -> None:
        self._writer.write(_bytes(key), storable(array), self._compress)

    def __setitem__(self, key: str, array: ArrayLike) -> None:
        self.write(key, array)

    def close(self) -> None:
        """Raises if any entry did not arrive."""
        self._writer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def write_table(wspecifier: str, *, compress: bool = False, allow_pipes: bool = False) -> TableWriter:
    """Starts a table such as `ark,scp:out.ark,out.scp`. `compress` is Kaldi's lossy form, for matrices only."""
    return TableWriter(wspecifier, compress, allow_pipes)


def read_matrix(name: Name, *, allow_pipes: bool = False) -> NDArray[Any]:
    """Reads a single matrix or vector, such as `final.mat` or `feats.ark:1234`."""
    return _native.read(os.fspath(name), allow_pipes)


def write_matrix(name: Name, array: ArrayLike, *, binary: bool = True, allow_pipes: bool = False) -> None:
    """Writes a single matrix or vector. The file appears whole or not at all."""
    import numpy as np

    values = storable(array)
    _native.write(
        os.fspath(name), values.astype(np.float32) if values.dtype == np.int32 else values, binary, allow_pipes
    )
