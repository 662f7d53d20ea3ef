"""Takes audio as arrays or as raw bytes.

The library checks the level of the samples. This module checks only what their Python type gives away.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeAlias

from ._arguments import Floats, float_array
from ._warnings import warn

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

Samples: TypeAlias = "ArrayLike | bytes | bytearray | memoryview"

# Raw bytes are PCM as microphones and sockets deliver it: one channel of little-endian 16-bit integers.
_PCM_TYPE = "<i2"
_PCM_SAMPLE_BYTES = 2
_PCM_FULL_SCALE = 32768

# The first four bytes of WAV, FLAC, Ogg, AIFF, SPHERE, WebM and tagged MP3 files.
_FILE_SIGNATURES = (b"RIFF", b"RF64", b"fLaC", b"OggS", b"FORM", b"NIST", b"\x1aE\xdf\xa3", b"ID3\x03", b"ID3\x04")
_SIGNATURE_BYTES = 4

# Arrays of these types hold 8-bit audio, or PCM that was read as the wrong type. Neither is on Kaldi's scale.
_SUSPECT_TYPES = ("int8", "uint8", "uint16")


class SampleDecoder:
    """Turns the pieces of one utterance into float32 arrays. Bytes may be cut in the middle of a sample."""

    def __init__(self, full_scale: float | None) -> None:
        self._full_scale = full_scale
        # The first byte of a sample whose second has not come yet.
        self._half_sample = b""
        self._first_bytes = b""
        self._has_warned_of_type = False

    @property
    def is_inside_sample(self) -> bool:
        return bool(self._half_sample)

    def decode(self, samples: Samples) -> Floats:
        if isinstance(samples, bytes | bytearray):
            return self._decode_pcm(bytes(samples))
        # A view of wider elements knows their type, and is an array like any other.
        if isinstance(samples, memoryview) and samples.itemsize == 1:
            return self._decode_pcm(samples.tobytes())
        return self._decode_array(samples)

    def finish(self) -> None:
        """Ends a stream, and warns if half a sample is left."""
        if self.is_inside_sample:
            warn("The bytes end in the middle of a 16-bit sample, so the last one is dropped")

    def _decode_pcm(self, data: bytes) -> Floats:
        import numpy as np

        if self._full_scale not in (None, _PCM_FULL_SCALE):
            raise ValueError(
                f"bytes are 16-bit PCM, so full_scale cannot be {self._full_scale}; "
                "make an array of any other format with numpy.frombuffer"
            )
        self._check_for_file_header(data)
        data = self._half_sample + data
        count = len(data) // _PCM_SAMPLE_BYTES
        self._half_sample = data[count * _PCM_SAMPLE_BYTES :]
        return np.frombuffer(data, _PCM_TYPE, count).astype(np.float32)

    def _check_for_file_header(self, data: bytes) -> None:
        missing = _SIGNATURE_BYTES - len(self._first_bytes)
        if missing == 0:
            return
        self._first_bytes += data[:missing]
        if self._first_bytes in _FILE_SIGNATURES:
            warn("The bytes begin like an audio file, but are taken as raw 16-bit PCM; read_wave decodes a file")

    def _decode_array(self, samples: ArrayLike) -> Floats:
        import numpy as np

        if self.is_inside_sample:
            raise ValueError("an array cannot follow bytes that end in the middle of a 16-bit sample")
        array = np.asarray(samples)
        floats = float_array(array, "the samples", 1)
        is_suspect = self._full_scale is None and array.dtype.name in _SUSPECT_TYPES
        if is_suspect and not self._has_warned_of_type:
            self._has_warned_of_type = True
            warn(
                f"The samples are {array.dtype.name}, but are taken on the scale of signed 16-bit integers; "
                "pass raw PCM as bytes, or centre the samples on 0 and state their `full_scale`"
            )
        return floats


def decode_utterance(samples: Samples, full_scale: float | None) -> Floats:
    """The samples of a whole utterance, as a float32 array that is still on the caller's scale."""
    decoder = SampleDecoder(full_scale)
    floats = decoder.decode(samples)
    if decoder.is_inside_sample:
        raise ValueError("bytes are 16-bit PCM, so there must be an even number of them")
    return floats
