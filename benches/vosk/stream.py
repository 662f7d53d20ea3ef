"""Feeds one recogniser 0.2 s at a time, and reports the time of a push and the memory, for each of some libvosk.so.

    cargo build --release -p jebena-vosk
    pip install --target=peer vosk==0.3.45
    python3 benches/vosk/stream.py MODEL AUDIO target/release/libvosk.so peer/vosk/libvosk.so

AUDIO is a folder of WAV files, all with one channel of 16-bit samples at one rate. They are joined with short pauses,
and repeated for --minutes. A push is what a live program does with each piece: it gives the audio, and then takes the
result if the utterance has ended, or else the partial one. Each library runs in a process of its own, on one core.
"""

import argparse
import ctypes
import itertools
import multiprocessing
import os
import random
import statistics
import sys
import time
import wave
from array import array
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

PUSHES_PER_SECOND = 5
SAMPLE_BYTES = 2
# The pauses after successive files. Only the longer ones end an utterance.
PAUSE_SECONDS = (0.3, 1.2, 1.2)
NOISE_DEVIATION = 8


@dataclass
class Audio:
    rate: int
    pcm: bytes

    def pieces(self) -> Iterator[bytes]:
        """Goes round and round the audio."""
        size = SAMPLE_BYTES * (self.rate // PUSHES_PER_SECOND)
        for start in itertools.cycle(range(0, len(self.pcm) - size, size)):
            yield self.pcm[start : start + size]


@dataclass
class Measurement:
    push_seconds: "array[float]"
    early_mib: float
    final_mib: float
    utterances: int


class Recognizer:
    """The few calls of Vosk's interface that the benchmark needs."""

    def __init__(self, library: Path, model: Path, rate: int) -> None:
        self.vosk = ctypes.CDLL(str(library.resolve()))
        self.vosk.vosk_model_new.restype = ctypes.c_void_p
        self.vosk.vosk_recognizer_new.restype = ctypes.c_void_p
        self.vosk.vosk_set_log_level(-1)
        model_handle = ctypes.c_void_p(self.vosk.vosk_model_new(bytes(model)))
        if not model_handle:
            raise RuntimeError(f"{library} cannot open {model}")
        self.handle = ctypes.c_void_p(self.vosk.vosk_recognizer_new(model_handle, ctypes.c_float(rate)))
        if not self.handle:
            raise RuntimeError(f"{library} refuses audio at {rate} Hz")
        self.vosk.vosk_recognizer_set_words(self.handle, 1)

    def push(self, piece: bytes) -> bool:
        """Says whether an utterance has ended."""
        status: int = self.vosk.vosk_recognizer_accept_waveform(self.handle, piece, len(piece))
        if status < 0:
            raise RuntimeError("the library refused the audio")
        if status:
            self.vosk.vosk_recognizer_result(self.handle)
        else:
            self.vosk.vosk_recognizer_partial_result(self.handle)
        return status > 0


def join_audio(folder: Path) -> Audio:
    noise = random.Random(0)
    rates = set()
    parts = []
    for path, pause in zip(sorted(folder.glob("*.wav")), itertools.cycle(PAUSE_SECONDS)):
        with wave.open(str(path)) as file:
            if file.getnchannels() != 1 or file.getsampwidth() != SAMPLE_BYTES:
                sys.exit(f"{path} is not one channel of 16-bit samples")
            rate = file.getframerate()
            parts.append(file.readframes(file.getnframes()))
        rates.add(rate)
        parts.append(array("h", (round(noise.gauss(0, NOISE_DEVIATION)) for _ in range(int(pause * rate)))).tobytes())
    if len(rates) != 1:
        sys.exit(f"{folder} must hold WAV files of one rate")
    return Audio(rates.pop(), b"".join(parts))


def resident_mib() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


def pushes_in(minutes: float) -> int:
    return round(minutes * 60 * PUSHES_PER_SECOND)


def measure(library: Path, model: Path, audio: Audio, early_minutes: float, minutes: float) -> Measurement:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    # The times have their memory from the start, so that it does not count as growth.
    result = Measurement(array("d", [0.0]) * pushes_in(minutes), early_mib=0, final_mib=0, utterances=0)
    recognizer = Recognizer(library, model, audio.rate)
    for index, piece in enumerate(itertools.islice(audio.pieces(), pushes_in(minutes))):
        start = time.perf_counter()
        result.utterances += recognizer.push(piece)
        result.push_seconds[index] = time.perf_counter() - start
        if index + 1 == pushes_in(early_minutes):
            result.early_mib = resident_mib()
    result.final_mib = resident_mib()
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path, help="a Vosk model folder")
    parser.add_argument("audio", type=Path, help="a folder of WAV files")
    parser.add_argument("libraries", type=Path, nargs="+", help="each a libvosk.so")
    parser.add_argument("--minutes", type=float, default=120, help="of audio in all (default 120)")
    parser.add_argument("--early-minutes", type=float, default=10, help="when memory is first noted (default 10)")
    args = parser.parse_args()
    if not 0 < pushes_in(args.early_minutes) <= pushes_in(args.minutes):
        parser.error("--early-minutes must be above 0, and at most --minutes")
    audio = join_audio(args.audio)

    memory_columns = f"memory after {args.early_minutes:g} min | after {args.minutes:g} min"
    print(f"| library | median push | mean | 99th percentile | worst | {memory_columns} | utterances |")
    print("| --- " * 8 + "|")
    for library in args.libraries:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            result = process.submit(measure, library, args.model, audio, args.early_minutes, args.minutes).result()
        times = sorted(result.push_seconds)
        seconds = (statistics.median(times), statistics.fmean(times), times[len(times) * 99 // 100], times[-1])
        cells = [str(library), *(f"{1000 * value:.1f} ms" for value in seconds)]
        cells += [f"{result.early_mib:.0f} MiB", f"{result.final_mib:.0f} MiB", str(result.utterances)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
