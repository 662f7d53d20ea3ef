#!/usr/bin/env python3
"""Checks and benchmarks a GPU, and prints the table for docs/gpu.md.

    benches/race/gpu.py

That builds jebena and the benchmark of block products with cargo. A machine without cargo needs this folder, Python,
and the two binaries, but no Kaldi or CUDA toolkit:

    benches/race/gpu.py --subject ./jebena --blocks ./blocks
"""

import argparse
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workloads import WORKLOADS

EMPTY_NETWORK = (
    "<Nnet3>\ninput-node name=none dim=1\noutput-node name=output input=none\n\n<NumComponents> 0\n</Nnet3>\n"
)
FRAMES_PER_SECOND = 100
ROOT = Path(__file__).resolve().parent.parent.parent

# The aims on an H100.
PRODUCT_AIMS = {"f32": 0.7, "f16": 0.6}
BLOCK_AIM = 5
SPEED_AIMS = {("tdnnf", "f32"): 10_000, ("tdnnf", "f16"): 25_000}


class Run(NamedTuple):
    speech_seconds: float
    wall_seconds: float


class Row(NamedTuple):
    what: str
    measured: str
    figure: float | None
    """The number that is held against the aim, or None if it could not be measured."""
    aim: float | None

    def print(self) -> None:
        if self.aim is None:
            verdict = ""
        elif self.figure is None:
            verdict = f"{self.aim:,}"
        else:
            verdict = f"{self.aim:,}, {'met' if self.figure >= self.aim else 'missed'}"
        print(f"| {self.what} | {self.measured} | {verdict} |", flush=True)


def cargo_build(name: str, *target: str) -> Path:
    """Makes an optimised build of one target, and returns its binary."""
    command = ["cargo", "build", "--release", "--locked", "--message-format=json-render-diagnostics", *target, name]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT, text=True).splitlines())
    return next(
        Path(item["executable"]) for item in messages if item.get("executable") and item["target"]["name"] == name
    )


def gflops(subject: Path, kind: str, size: int, seconds: float, cublas: str) -> float | None:
    """The speed of a square product, or None if `cublas` is "always" and cuBLAS is not installed."""
    command = f"gemm --device=gpu --json --type={kind} --m={size} --n={size} --k={size} --duration={seconds}"
    env = {**os.environ, "JEBENA_CUBLAS": cublas}
    result = subprocess.run([subject, *command.split()], env=env, capture_output=True, text=True, check=False)
    if "no cuBLAS" in result.stderr:
        return None
    if result.returncode:
        sys.exit(result.stderr)
    return float(json.loads(result.stdout.splitlines()[-1])["gflops"])


def build(subject: Path, name: str, folder: Path) -> None:
    """Builds a workload without Kaldi.

    The workloads call nnet3-init. A script by that name stands in for it, and adds the config to an empty network.
    """
    (folder / "empty").write_text(EMPTY_NETWORK)
    tool = folder / "nnet3-init"
    copy = shlex.join([str(subject), "nnet3-copy", "--edits=remove-orphans remove-orphan-inputs=true"])
    tool.write_text(f'#!/bin/sh\nexec {copy} --nnet-config="$1" empty "$2"\n')
    tool.chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    WORKLOADS[name].build(folder)


def write_script_file(subject: Path, folder: Path, utterances: int | None) -> None:
    """Writes feats.scp, which lists the first `utterances` of the workload's features, or all of them."""
    command = [str(subject), "copy-feats", "ark:feats.ark", "ark,scp:copy.ark,feats.scp"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    script = folder / "feats.scp"
    lines = script.read_text().splitlines(keepends=True)
    script.write_text("".join(lines[:utterances]))


def run(command: list[str], folder: Path, repeats: int) -> Run:
    """Scores each utterance `repeats` times, and reads the totals from the tool's log."""
    (folder / "many.scp").write_text((folder / "feats.scp").read_text() * repeats)
    log = subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True, check=False).stderr
    totals = re.search(r"(?P<frames>\d+) frames in (?P<seconds>[\d.]+) s", log)
    if not totals:
        sys.exit(log)
    return Run(int(totals["frames"]) / FRAMES_PER_SECOND, float(totals["seconds"]))


def times_real_time(command: list[str], folder: Path, repeats: int) -> float:
    """Seconds of speech scored in a second. It compares a short run with a long one, so that loading cancels."""
    short = run(command, folder, repeats)
    long = run(command, folder, 3 * repeats)
    return (long.speech_seconds - short.speech_seconds) / (long.wall_seconds - short.wall_seconds)


def gpu_command(subject: Path, name: str, precision: str) -> list[str]:
    """The workload's command, changed to run on the GPU and to read many.scp."""
    command = WORKLOADS[name].command.replace("--use-gpu=no", "").replace("ark:feats.ark", "scp:many.scp")
    tool, *arguments = command.split()
    return [str(subject), tool, "--use-gpu=yes", f"--precision={precision}", *arguments, f"ark:{os.devnull}"]


def product_rows(subject: Path, size: int, seconds: float) -> Iterator[Row]:
    for kind in ("f32", "f16", "f64"):
        ours = gflops(subject, kind, size, seconds, cublas="never")
        cublas = gflops(subject, kind, size, seconds, cublas="always")
        ratio = ours / cublas if ours and cublas else None
        comparison = f"{ratio:.2f} times cuBLAS" if ratio else "no cuBLAS is installed"
        what = f"A product of {size} x {size} in {kind}"
        yield Row(what, f"{ours:,.0f} Gflop/s, {comparison}", ratio, PRODUCT_AIMS.get(kind))


def block_rows(blocks: Path) -> Iterator[Row]:
    """The benchmark prints a title for each product, and under it a line for each device."""
    title = ""
    for line in subprocess.check_output([blocks], text=True).splitlines():
        if times := re.match(r" +GPU .* ([\d.]+) ms, baseline .* ratio ([\d.]+)", line):
            yield Row(title, f"{times[1]} ms, {times[2]} times the simple kernel", float(times[2]), BLOCK_AIM)
        elif not line.startswith(" "):
            title = line


def workload_rows(subject: Path, names: list[str], utterances: int | None, repeats: int) -> Iterator[Row]:
    for name in names:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            build(subject, name, folder)
            write_script_file(subject, folder, utterances)
            for precision in ("f32", "f16"):
                speed = times_real_time(gpu_command(subject, name, precision), folder, repeats)
                aim = SPEED_AIMS.get((name, precision))
                yield Row(f"`{name}` in {precision}", f"{speed:,.0f} times real time", speed, aim)


def check_devices(subject: Path) -> str:
    """Returns the description of the first GPU. The report goes to standard error, to keep the table clean."""
    result = subprocess.run([subject, "devices", "--check"], stdout=subprocess.PIPE, text=True, check=False)
    print(result.stdout, file=sys.stderr)
    gpu = re.search(r"^GPU 0 \((.*)\)$", result.stdout, re.MULTILINE)
    if result.returncode or not gpu:
        sys.exit("no GPU passes its checks, so nothing is timed")
    return gpu[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--subject", type=Path, help="the jebena binary")
    parser.add_argument("--blocks", type=Path, help="the binary of `cargo bench --bench blocks --no-run`")
    parser.add_argument("--workloads", nargs="+", default=["tdnnf", "tdnnf-small", "xvector"])
    parser.add_argument("--size", type=int, default=8192, help="of the plain products")
    parser.add_argument("--seconds", type=float, default=3, help="for each plain product")
    parser.add_argument("--repeats", type=int, default=100, help="of each workload's utterances in the short run")
    parser.add_argument("--utterances", type=int, help="take only the first few of each workload")
    args = parser.parse_args()
    subject = args.subject.resolve() if args.subject else cargo_build("jebena", "--bin")
    blocks = args.blocks if args.subject else cargo_build("blocks", "--bench")

    print(f"On {check_devices(subject)}, which passes `jebena devices --check`:\n")
    print("| what | measured | aim on an H100 |")
    print("| --- | --- | --- |")
    rows = itertools.chain(
        product_rows(subject, args.size, args.seconds),
        block_rows(blocks.resolve()) if blocks else [Row("Block products", "no --blocks was given", None, BLOCK_AIM)],
        workload_rows(subject, args.workloads, args.utterances, args.repeats),
    )
    for row in rows:
        row.print()


if __name__ == "__main__":
    main()
