"""Reads, converts and runs Kaldi acoustic models, with Kaldi's numbers and without Kaldi.

A name may be any of Kaldi's extended file names, but one that is a shell command runs only with `allow_pipes=True`.

Samples are on the scale of 16-bit integers, as in Kaldi, unless a call's `full_scale` says otherwise.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ._aligner import AlignedPhone, AlignedWord, Aligner, Alignment
from ._audio import fbank, mfcc, plp, read_wave, spectrogram
from ._data_dir import DataDir, Utterance, read_data_dir
from ._info import ModelInfo
from ._lattice import Lattice, LatticeArc, LatticePath
from ._model import AudioStream, FrameStream, Model, load
from ._native import VERSION as __version__
from ._recognizer import Alternative, Recognition, Recognizer, RecognizerModel, Word
from ._speaker import Diarization, SpeakerModel, Turn
from ._tables import (
    Table,
    TableWriter,
    open_table,
    read_alignments,
    read_lattices,
    read_matrix,
    read_posteriors,
    read_symbols,
    read_table,
    write_matrix,
    write_table,
)

__all__ = [
    "AlignedPhone",
    "AlignedWord",
    "Aligner",
    "Alignment",
    "Alternative",
    "AudioStream",
    "DataDir",
    "Diarization",
    "FrameStream",
    "Lattice",
    "LatticeArc",
    "LatticePath",
    "Model",
    "ModelInfo",
    "Recognition",
    "Recognizer",
    "RecognizerModel",
    "SpeakerModel",
    "Table",
    "TableWriter",
    "Turn",
    "Utterance",
    "Word",
    "__version__",
    "fbank",
    "load",
    "mfcc",
    "open_table",
    "plp",
    "read_alignments",
    "read_data_dir",
    "read_lattices",
    "read_matrix",
    "read_posteriors",
    "read_symbols",
    "read_table",
    "read_wave",
    "spectrogram",
    "write_matrix",
    "write_table",
]

if TYPE_CHECKING:
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        """Imports `jebena.torch` on first use, since only that needs PyTorch."""
        if name == "torch":
            return import_module("jebena.torch")
        raise AttributeError(f"module 'jebena' has no attribute {name!r}")
