#!/usr/bin/env python3
"""Aligns an hour of joined utterances with one transcript, and compares that with aligning them one by one.

    benches/align/chapter.py [--subject JEBENA] [--dictionary FILE] [--minutes 60] MODEL DATA_DIR

DATA_DIR is a Kaldi data directory of WAV files with one format, whose paths count from the current folder. Its utterances
are joined in their order, again and again. The exit status is 1 if the long one takes 1 GiB or more, or if fewer than
98% of its words start within 50 ms of where they start alone.
"""

import argparse
import itertools
import sys
import tempfile
import wave
from pathlib import Path
from typing import NamedTuple

from measure import ROOT, run

MOST_MIB = 1024
LEAST_PERCENT = 98
TOLERANCE_SECONDS = 0.05
# A CTM file rounds its times.
SLACK_SECONDS = 1e-4


class Placed(NamedTuple):
    """An utterance, and where it starts in the long recording."""

    key: str
    start: float


def read_table(path: Path) -> dict[str, str]:
    pairs = (line.split(maxsplit=1) for line in path.read_text().splitlines())
    return {key: value for key, value in pairs}


def join(data: Path, minutes: float, chapter: Path) -> list[Placed]:
    """Writes the long recording, and its transcript beside it."""
    files = read_table(data / "wav.scp")
    placed = []
    with wave.open(str(chapter), "w") as joined:
        with wave.open(next(iter(files.values()))) as first:
            joined.setparams(first.getparams())
        for key in itertools.cycle(files):
            start = joined.getnframes() / joined.getframerate()
            if start >= 60 * minutes:
                break
            placed.append(Placed(key, start))
            with wave.open(files[key]) as utterance:
                joined.writeframesraw(utterance.readframes(utterance.getnframes()))
    texts = read_table(data / "text")
    chapter.with_suffix(".txt").write_text("\n".join(texts[one.key] for one in placed))
    return placed


def word_starts(ctm: Path) -> list[float]:
    return [float(line.split()[2]) for line in ctm.read_text().splitlines()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("data", type=Path, metavar="DATA_DIR")
    parser.add_argument("--subject", type=Path, default=ROOT / "target/release/jebena")
    parser.add_argument("--dictionary", default="")
    parser.add_argument("--minutes", type=float, default=60)
    args = parser.parse_args()
    align = [args.subject, "align", "--format=ctm", f"--dictionary={args.dictionary}", args.model]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        placed = join(args.data, args.minutes, folder / "chapter.wav")
        cost = run(*align, folder / "chapter.wav", folder / "whole")
        run(*align, args.data, folder / "apart")
        found = word_starts(folder / "whole/chapter.ctm")
        wanted = [one.start + start for one in placed for start in word_starts(folder / f"apart/{one.key}.ctm")]

    near = sum(abs(a - b) <= TOLERANCE_SECONDS + SLACK_SECONDS for a, b in zip(found, wanted, strict=True))
    percent = 100 * near / len(wanted)
    print("| minutes | words | start within 50 ms | CPU | wall | peak memory |")
    print("| --- | --- | --- | --- | --- | --- |")
    print(f"| {args.minutes:g} | {len(wanted)} | {percent:.1f}% | {cost.columns()} |")
    return 0 if percent >= LEAST_PERCENT and cost.peak_mib < MOST_MIB else 1


if __name__ == "__main__":
    sys.exit(main())
