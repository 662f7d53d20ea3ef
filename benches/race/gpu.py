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

from workloads import WORKLOADS

EMPTY_NETWORK = (
    "<Nnet3>\ninput-node name=none dim=1\noutput-node name=output input=none\n\n<NumComponents> 0\n</Nnet3>\n"
)


def gflops(subject: Path, kind: str, size: int, seconds: float, cublas: str) -> float | None:
    command = f"gemm --device=gpu --json --type={kind} --m={size} --n={size} --k={size} --duration={seconds}"
    env = {**os.environ, "JEBENA_CUBLAS": cublas}
    result = subprocess.run([subject, *command.split()], env=env, capture_output=True, text=True, check=False)
    if "no cuBLAS" in result.stderr:
        return None
    if result.returncode:
        sys.exit(result.stderr)
    return float(json.loads(result.stdout.splitlines()[-1])["gflops"])


def build(subject: Path, name: str, folder: Path) -> None:
    """The workloads call Kaldi's nnet3-init, whose work is that of a config added to an empty network."""
    (folder / "empty").write_text(EMPTY_NETWORK)
    tool = folder / "nnet3-init"
    copy = shlex.join([str(subject), "nnet3-copy", "--edits=remove-orphans remove-orphan-inputs=true"])
    tool.write_text(f'#!/bin/sh\nexec {copy} --nnet-config="$1" empty "$2"\n')
    tool.chmod(0o755)
    os.environ["PATH"] = f"{folder}:{os.environ['PATH']}"
    WORKLOADS[name].build(folder)


def times_real_time(command: list[str], folder: Path, repeats: int) -> float:
    """From the difference between a short and a long run, so that loading and warming up cancel."""

    def run(count: int) -> tuple[float, float]:
        (folder / "many.scp").write_text((folder / "feats.scp").read_text() * count)
        log = subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True, check=False).stderr
        if not (done := re.search(r"(\d+) frames in ([\d.]+) s", log)):
            sys.exit(log)
        return int(done[1]) / 100, float(done[2])

    (short_speech, short), (long_speech, long) = run(repeats), run(3 * repeats)
    return (long_speech - short_speech) / (long - short)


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

    print("| type | our Gflop/s | cuBLAS | ratio |\n| --- | --- | --- | --- |")
    for kind in ("f32", "f64", "f16"):
        ours, theirs = (gflops(subject, kind, args.size, args.seconds, cublas) for cublas in ("never", "always"))
        beside = f"{theirs:.0f} | {ours / theirs:.2f}" if ours and theirs else "not installed | -"
        print(f"| {kind} | {ours:.0f} | {beside} |", flush=True)

    print("\n| workload | f32, times real time | f16 |\n| --- | --- | --- |")
    for name in args.workloads:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            build(subject, name, folder)
            index = [str(subject), "copy-feats", "ark:feats.ark", "ark,scp:copy.ark,feats.scp"]
            subprocess.run(index, cwd=folder, check=True, capture_output=True)
            script = folder / "feats.scp"
            script.write_text("".join(script.read_text().splitlines(keepends=True)[: args.utterances]))
            words = WORKLOADS[name].command.replace("--use-gpu=no", "").replace("ark:feats.ark", "scp:many.scp").split()
            speeds = []
            for precision in ("f32", "f16"):
                command = [str(subject), words[0], "--use-gpu=yes", f"--precision={precision}", *words[1:]]
                speeds.append(times_real_time([*command, f"ark:{os.devnull}"], folder, args.repeats))
            print(f"| {name} | {speeds[0]:.1f} | {speeds[1]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
