"""Reads, converts and runs Kaldi acoustic models, with Kaldi's numbers and without Kaldi.

A name may be any of Kaldi's extended file names, but one that is a shell command runs only with `allow_pipes=True`.

Samples are on the scale of 16-bit integers, as in Kaldi, unless a call's `full_scale` says otherwise.
"""

from ._aligner import AlignedPhone, AlignedWord, Aligner, Alignment
from ._audio import fbank, mfcc, read_wave
from ._model import AudioStream, FrameStream, Model, load
from ._native import VERSION as __version__
from ._recognizer import Alternative, Recognition, Recognizer, RecognizerModel, Word
from ._speaker import Diarization, SpeakerModel, Turn
from ._tables import Table, TableWriter, open_table, read_matrix, read_table, write_matrix, write_table

__all__ = [
    "AlignedPhone",
    "AlignedWord",
    "Aligner",
    "Alignment",
    "Alternative",
    "AudioStream",
    "Diarization",
    "FrameStream",
    "Model",
    "Recognition",
    "Recognizer",
    "RecognizerModel",
    "SpeakerModel",
    "Table",
    "TableWriter",
    "Turn",
    "Word",
    "__version__",
    "fbank",
    "load",
    "mfcc",
    "open_table",
    "read_matrix",
    "read_table",
    "read_wave",
    "write_matrix",
    "write_table",
]
