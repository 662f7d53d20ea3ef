"""Reads and writes Kaldi's binary archives of float matrices and vectors, without the code that is being tested.

An entry is a key, a space, the binary mark, a token for its type, its size along each axis, and then its values.
"""

import math
import struct

import numpy as np

KEY_END = b" \0B"
TOKEN_OF_AXES = {1: b"FV ", 2: b"FM "}
AXES_OF_TOKEN = {token: axes for axes, token in TOKEN_OF_AXES.items()}
TOKEN_LENGTH = 3
# A size is an int32, after one byte that gives its length.
SIZE = struct.Struct("<bi")


def read_archive(data):
    """The matrices or vectors of an archive, without their keys."""
    entries = []
    position = 0
    while position < len(data):
        position = data.index(KEY_END, position) + len(KEY_END)
        axes = AXES_OF_TOKEN[data[position : position + TOKEN_LENGTH]]
        position += TOKEN_LENGTH

        shape = []
        for _ in range(axes):
            _, size = SIZE.unpack_from(data, position)
            shape.append(size)
            position += SIZE.size

        values = np.frombuffer(data, "<f4", count=math.prod(shape), offset=position)
        entries.append(values.reshape(shape))
        position += values.nbytes
    return entries


def make_archive(entries):
    """An archive of matrices or vectors, under the keys u000, u001 and so on."""
    parts = []
    for number, values in enumerate(entries):
        parts += [b"u%03d" % number, KEY_END, TOKEN_OF_AXES[values.ndim]]
        parts += [SIZE.pack(4, size) for size in values.shape]
        parts.append(values.astype("<f4").tobytes())
    return b"".join(parts)
