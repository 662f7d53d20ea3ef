#!/usr/bin/env python3
"""Times the host's share of scoring on a GPU, with a stand-in driver whose kernels and copies cost nothing.

    tests/standin/build target/standin
    benches/race/gpu_host.py target/standin ./old-jebena target/release/jebena

It installs Kaldi with micromamba, to make one model. It prints a column for each binary. No figure here is the speed of a GPU: each is what the host would allow.
"""

import argparse
import os
import random
import re
import subprocess
import tempfile
from pathlib import Path

from gpu import ROOT, build, gpu_command, times_real_time, write_script_file
from workloads import MIN_FRAMES, WORKLOADS

RUNS = 3
# Of a workload's utterances, in the shorter of two timed runs. A run then lasts long enough for its logged time to tell.
REPEATS = 50


def vary_lengths(subject: Path, folder: Path) -> None:
    """Makes feats.scp list each utterance REPEATS times, cut short at random, so that few lengths repeat as in real speech."""
    listing = subprocess.check_output([subject, "feat-to-len", "scp:feats.scp", "ark,t:-"], cwd=folder, text=True)
    lengths = [int(line.split()[1]) for line in listing.splitlines()]
    script = folder / "feats.scp"
    entries = list(zip(script.read_text().splitlines(), lengths, strict=True)) * REPEATS
    rng = random.Random(1)
    script.write_text("".join(f"{line}[0:{rng.randint(MIN_FRAMES, frames) - 1}]\n" for line, frames in entries))


def print_speeds(title: str, subjects: list[Path], folder: Path, repeats: int) -> None:
    """The median of some runs, in which the binaries take turns."""
    commands = [gpu_command(subject, "tdnnf", "f32") for subject in subjects]
    runs = [[times_real_time(command, folder, repeats) for command in commands] for _ in range(RUNS)]
    medians = [sorted(speeds)[RUNS // 2] for speeds in zip(*runs, strict=True)]
    print(f"| {title} | {' | '.join(f'{speed:,.0f}' for speed in medians)} |", flush=True)


def launch_calls(subject: Path, folder: Path, repeats: int) -> int:
    (folder / "many.scp").write_text((folder / "feats.scp").read_text() * repeats)
    command = gpu_command(subject, "tdnn-lstm", "f32")
    environment = {**os.environ, "STANDIN_COUNTS": "1"}
    log = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stderr
    return sum(map(int, re.findall(r"(\d+) \w+ launches", log)))


def print_launch_calls(subjects: list[Path], folder: Path) -> None:
    # Only Kaldi can make an LSTM from a config.
    kaldi = subprocess.check_output([ROOT / "scripts/kaldi-prefix"], text=True).strip()
    os.environ["PATH"] = f"{kaldi}/bin:{os.environ['PATH']}"
    WORKLOADS["tdnn-lstm"].build(folder)
    write_script_file(subjects[-1], folder, None)
    for repeats in (1, REPEATS):
        counts = " | ".join(f"{launch_calls(subject, folder, repeats):,}" for subject in subjects)
        print(f"| `tdnn-lstm`, launch calls for {repeats} times its utterances | {counts} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("standin", type=Path)
    parser.add_argument("subjects", type=Path, nargs="+", help="the last one makes the models")
    args = parser.parse_args()
    subjects = [subject.resolve() for subject in args.subjects]
    os.environ.update(
        LD_LIBRARY_PATH=str(args.standin.resolve()),
        STANDIN_COSTLESS="1",
        STANDIN_CAPABILITY="90",
        STANDIN_MULTIPROCESSORS="132",
        STANDIN_MEMORY=str(80 << 30),
    )
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        build(subjects[-1], "tdnnf", folder)
        write_script_file(subjects[-1], folder, None)
        print_speeds("`tdnnf`, times real time", subjects, folder, REPEATS)
        vary_lengths(subjects[-1], folder)
        print_speeds("The same, with lengths that seldom repeat", subjects, folder, 1)

        print_launch_calls(subjects, folder)


if __name__ == "__main__":
    main()
