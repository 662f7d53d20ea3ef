#!/usr/bin/env python3
"""Runs jobs at their usual size and at ten times that, and prints how time and peak memory grow.

    benches/scale/growth.py [--subject target/release/jebena] [JOB...]

Needs 6 GB of temporary space.
"""

import argparse
import os
import struct
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
CHAIN = ROOT / "testdata/digits/chain"
SAID = "three one four one five nine"  # in sample1.wav
SECONDS_PER_HOUR = 3600
FRAMES_PER_SECOND = 100
FLOAT_BYTES = 4
# A virtual machine is slow to touch memory for the first time, so one run is not enough.
RUNS = 2

# A job takes its size, which is 1 or 10. It makes its files in the current folder, and returns jebena's arguments.
Job = Callable[[int], str]


class Cost(NamedTuple):
    """What one run took. The least of several is the quickest."""

    seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mib:.0f} MiB"


def write_recording(seconds: int) -> int:
    """Writes long.wav, which repeats one sample. Returns how often."""
    with wave.open(str(ROOT / "testdata/digits/sample/sample1.wav")) as sample, wave.open("long.wav", "w") as out:
        out.setparams(sample.getparams())
        speech = sample.readframes(sample.getnframes())
        repeats: int = seconds * sample.getframerate() // sample.getnframes()
        for _ in range(repeats):
            out.writeframesraw(speech)
    return repeats


def audio(size: int) -> str:
    """Scores one recording of `size` hours."""
    write_recording(size * SECONDS_PER_HOUR)
    return f"score {CHAIN} long.wav ark:/dev/null"


def transcribe(size: int) -> str:
    """Transcribes one recording of `size` hours."""
    write_recording(size * SECONDS_PER_HOUR)
    return f"transcribe --output-dir=out {CHAIN} long.wav"


def align(size: int) -> str:
    """Aligns one recording of `size` hours with its whole text."""
    repeats = write_recording(size * SECONDS_PER_HOUR)
    Path("long.txt").write_text(f"{SAID} " * repeats)
    return f"align {CHAIN} long.wav out"


def recurrent(size: int) -> str:
    """Runs a recurrent layer over one utterance of `size` hours."""
    frames = size * SECONDS_PER_HOUR * FRAMES_PER_SECOND
    dim = 40
    with open("feats.ark", "wb") as out:
        # The header of a binary float matrix. Extending the file then fills it with zeros.
        out.write(b"long \0BFM " + struct.pack("<bibi", 4, frames, 4, dim))
        out.truncate(out.tell() + frames * dim * FLOAT_BYTES)
    row = "0.01 " * dim + "\n"
    Path("rnn").write_text(f"<RecurrentComponent> {dim} {dim} [ {row * dim} ] [ {row * dim} ] [ {row} ]")
    return "nnet-forward rnn ark:feats.ark ark:/dev/null"


def script(size: int) -> str:
    """Reads, looks up and writes script files of 100,000 lines for each unit of `size`."""
    utterances = size * 100_000
    key = b"key "
    entry = key + b"[ 1 2 3\n 4 5 6 ]\n"
    Path("in.ark").write_bytes(entry * utterances)
    Path("stats").write_text("[ 1 2 3 2\n 9 9 9 0 ]")
    with open("in.scp", "w") as features, open("stats.scp", "w") as stats:
        for index in range(utterances):
            offset = index * len(entry) + len(key)
            features.write(f"u{index} in.ark:{offset}\n")
            stats.write(f"u{index} stats:0\n")
    return "apply-cmvn scp:stats.scp scp:in.scp ark,scp:out.ark,out.scp"


def components(size: int) -> str:
    """Runs an nnet3 network of 100 residual layers for each unit of `size`."""
    dim = 64
    row = "0.01 " * dim + "\n"
    affine = f"<FixedAffineComponent> <LinearParams> [ {row * dim} ] <BiasParams> [ {row} ] </FixedAffineComponent>"
    norm = f"<NormalizeComponent> <InputDim> {dim} <TargetRms> 1 <AddLogStddev> F </NormalizeComponent>"
    nodes = [f"input-node name=input dim={dim}"]
    definitions = []
    source = "input"
    for layer in range(size * 100):
        nodes.append(f"component-node name=a{layer} component=a{layer} input={source}")
        nodes.append(f"component-node name=n{layer} component=n{layer} input=Sum(a{layer}, {source})")
        definitions.append(f"<ComponentName> a{layer} {affine}")
        definitions.append(f"<ComponentName> n{layer} {norm}")
        source = f"n{layer}"
    nodes.append(f"output-node name=output input={source}")
    lines = ["<Nnet3>", *nodes, "", f"<NumComponents> {len(definitions)}", *definitions, "</Nnet3>"]
    Path("deep").write_text("\n".join(lines))
    Path("feats.ark").write_text(f"key [ {row * 1000} ]")
    return "nnet3-compute deep ark:feats.ark ark:/dev/null"


def text_model(size: int) -> str:
    """Loads a text model of `size` layers, each with 9 million weights."""
    dim = 3000
    row = "-0.0123456 " * dim + "\n"
    with open("wide", "w") as out:
        for _ in range(size):
            out.write(f"<AffineTransform> {dim} {dim} [\n")
            out.writelines([row] * dim)
            out.write(f"]\n[ {row} ]\n")
    Path("feats.ark").write_text(f"key [ {row * 10} ]")
    return "nnet-forward wide ark:feats.ark ark:/dev/null"


JOBS: dict[str, Job] = {
    job.__name__: job for job in (audio, transcribe, align, recurrent, script, components, text_model)
}


def run(command: list[str]) -> Cost:
    """Runs a command under GNU time. A direct child of this process would inherit its peak memory."""
    start = time.perf_counter()
    done = subprocess.run(["time", "--format=%M", *command], stderr=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    peak_kib = int(done.stderr.split()[-1])
    return Cost(seconds, peak_kib / 1024)


def measure(subject: Path, job: Job, size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        arguments = job(size).split()
        return min(run([str(subject), *arguments]) for _ in range(RUNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--subject", type=Path, default=ROOT / "target/release/jebena")
    args = parser.parse_args()
    subject = args.subject.resolve()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| job | usual size | ten times | time grows | memory grows |")
    print("| --- | --- | --- | --- | --- |")
    for name in args.jobs or JOBS:
        usual = measure(subject, JOBS[name], size=1)
        tenfold = measure(subject, JOBS[name], size=10)
        time_growth = tenfold.seconds / usual.seconds
        memory_growth = tenfold.peak_mib / usual.peak_mib
        print(f"| {name} | {usual} | {tenfold} | {time_growth:.1f} | {memory_growth:.1f} |", flush=True)


if __name__ == "__main__":
    main()
