"""Kaldi's tables and single matrices. An array has the type that it is stored with: float32, float64 or int32."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from . import _native
from ._arguments import Ids, Name, storable_array
from ._lattice import Lattice, Posteriors

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Self


def _decode_key(key: bytes) -> str:
    """Old corpora have keys that are not UTF-8. Their bytes are kept in surrogates, as those of file names are."""
    return key.decode(errors="surrogateescape")


def _encode_key(key: str) -> bytes:
    return key.encode(errors="surrogateescape")


def read_table(rspecifier: str, *, allow_pipes: bool = False) -> Iterator[tuple[str, NDArray[Any]]]:
    """Iterates over the keys and arrays of a table such as `ark:feats.ark` or `scp:feats.scp`."""
    return _read_entries(rspecifier, "arrays", allow_pipes)


def read_alignments(rspecifier: str, *, allow_pipes: bool = False) -> Iterator[tuple[str, Ids]]:
    """Iterates over a table of alignments, which have a transition-id for each frame. See `Model.pdfs_of`."""
    return _read_entries(rspecifier, "alignments", allow_pipes)


def read_posteriors(rspecifier: str, *, allow_pipes: bool = False) -> Iterator[tuple[str, Posteriors]]:
    """Iterates over a table of posteriors. Each has, for each frame, a list of pairs of an id and its weight."""
    return _read_entries(rspecifier, "posteriors", allow_pipes)


def read_lattices(rspecifier: str, *, allow_pipes: bool = False) -> Iterator[tuple[str, Lattice]]:
    """Iterates over a table of lattices of either kind, such as `ark:gunzip -c lat.1.gz |`."""
    entries = _read_entries(rspecifier, "lattices", allow_pipes)
    return ((key, Lattice(lattice)) for key, lattice in entries)


def _read_entries(rspecifier: str, kind: str, allow_pipes: bool) -> Iterator[tuple[str, Any]]:
    reader = _native.TableReader(rspecifier, kind, allow_pipes)
    # The table is opened by the line above, and not by the first step of the iterator, so a bad name fails here.
    entries = iter(reader.next, None)
    return ((_decode_key(key), entry) for key, entry in entries)


class Table(Mapping[str, "NDArray[Any]"]):
    """A table's arrays by key. See `open_table`."""

    def __init__(self, rspecifier: str, allow_pipes: bool = False) -> None:
        self._rspecifier = rspecifier
        self._allow_pipes = allow_pipes
        self._table = _native.TableLookup(rspecifier, allow_pipes)
        self._keys: list[str] | None = None

    def __getitem__(self, key: str) -> NDArray[Any]:
        if not isinstance(key, str):
            raise KeyError(key)
        array = self._table.get(_encode_key(key))
        if array is None:
            raise KeyError(key)
        return array

    def _all_keys(self) -> list[str]:
        """Listing the keys reads a whole archive, so it is done only when needed, and only once."""
        if self._keys is None:
            encoded_keys = self._table.keys()
            self._keys = [_decode_key(key) for key in encoded_keys]
        return self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._all_keys())

    def __len__(self) -> int:
        return len(self._all_keys())

    def __reduce__(self) -> tuple[type[Table], tuple[str, bool]]:
        """A pickle holds only the name, and opens the table again."""
        return Table, (self._rspecifier, self._allow_pipes)

    def __repr__(self) -> str:
        return f"<jebena.Table {self._rspecifier!r}>"

    def close(self) -> None:
        """Closes the table's files, and frees what it has read."""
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
        self._writer = _native.TableWriter(wspecifier, allow_pipes)
        self._compress = compress

    def write(self, key: str, array: ArrayLike) -> None:
        """Adds a matrix, a vector or a list of integers."""
        self._writer.write(_encode_key(key), storable_array(array), self._compress)

    def __setitem__(self, key: str, array: ArrayLike) -> None:
        self.write(key, array)

    def close(self) -> None:
        """Finishes the table. Raises if any entry could not be written."""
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


def read_symbols(name: Name, *, allow_pipes: bool = False) -> dict[int, str]:
    """Reads a symbol table, such as `words.txt` or `phones.txt`, and returns the symbol of each number."""
    return _native.read_symbols(os.fspath(name), allow_pipes)


def write_matrix(name: Name, array: ArrayLike, *, binary: bool = True, allow_pipes: bool = False) -> None:
    """Writes a single matrix or vector. The file appears whole or not at all."""
    import numpy as np

    values = storable_array(array)
    # Kaldi reads a single file as a matrix or a vector. Only tables hold lists of integers.
    if values.dtype == np.int32:
        values = values.astype(np.float32)
    _native.write(os.fspath(name), values, binary, allow_pipes)
