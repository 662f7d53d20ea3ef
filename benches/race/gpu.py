#!/usr/bin/env python3
"""The whole GPU benchmark. It needs this folder, the jebena binary and Python: no cargo, Kaldi or CUDA toolkit.

    benches/race/gpu.py [--subject target/release/jebena] [--blocks target/release/deps/blocks-HASH]

It checks the kernels, times plain products beside cuBLAS, and scores generated models.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from workloads import WORKLOADS

EMPTY_NETWORK = (
    "<Nnet3>\ninput-node name=none dim=1\noutput-node name=output input=none\n\n<NumComponents> 0\n</Nnet3>\n"
)
FRAMES_PER_SECOND = 100


class Run(NamedTuple):
    speech_seconds: float
    wall_seconds: float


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


def print_products(subject: Path, size: int, seconds: float) -> None:
    print("| type | our Gflop/s | cuBLAS | ratio |")
    print("| --- | --- | --- | --- |")
    for kind in ("f32", "f64", "f16"):
        ours = gflops(subject, kind, size, seconds, cublas="never")
        cublas = gflops(subject, kind, size, seconds, cublas="always")
        comparison = f"{cublas:.0f} | {ours / cublas:.2f}" if ours and cublas else "not installed | -"
        print(f"| {kind} | {ours:.0f} | {comparison} |", flush=True)


def print_workloads(subject: Path, names: list[str], utterances: int | None, repeats: int) -> None:
    print("| workload | f32, times real time | f16 |")
    print("| --- | --- | --- |")
    for name in names:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            build(subject, name, folder)
            write_script_file(subject, folder, utterances)
            f32_speed = times_real_time(gpu_command(subject, name, "f32"), folder, repeats)
            f16_speed = times_real_time(gpu_command(subject, name, "f16"), folder, repeats)
            print(f"| {name} | {f32_speed:.1f} | {f16_speed:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--subject", type=Path, default=Path(__file__).parent.parent.parent / "target/release/jebena")
    parser.add_argument("--blocks", type=Path, help="the binary of `cargo bench --bench blocks --no-run`")
    parser.add_argument("--workloads", nargs="+", default=["tdnnf", "tdnnf-small", "xvector"])
    parser.add_argument("--size", type=int, default=8192, help="of the plain products")
    parser.add_argument("--seconds", type=float, default=3, help="for each plain product")
    parser.add_argument("--repeats", type=int, default=50, help="of each workload's utterances in the short run")
    parser.add_argument("--utterances", type=int, help="take only the first few of each workload")
    args = parser.parse_args()
    subject = args.subject.resolve()
    subprocess.run([subject, "devices", "--check"], check=True)
    if args.blocks:
        subprocess.run([args.blocks.resolve()], check=True)
    print_products(subject, args.size, args.seconds)
    print()
    print_workloads(subject, args.workloads, args.utterances, args.repeats)


if __name__ == "__main__":
    main()
