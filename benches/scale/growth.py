#!/usr/bin/env python3
"""Runs jobs at their usual size and at ten times that, and prints how time and peak memory grow.

    benches/scale/growth.py [--subject target/release/jebena] [JOB...]

Needs 6 GB of temporary space.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import wave
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CHAIN = ROOT / "testdata/digits/chain"


def audio(size: int) -> str:
    with wave.open(str(ROOT / "testdata/digits/sample/sample1.wav")) as sample, wave.open("long.wav", "w") as out:
        out.setparams(sample.getparams())
        speech = sample.readframes(sample.getnframes())
        for _ in range(size * 3600 * sample.getframerate() // sample.getnframes()):
            out.writeframesraw(speech)
    return f"score {CHAIN} long.wav ark:/dev/null"


def recurrent(size: int) -> str:
    with open("feats.ark", "wb") as out:
        out.write(b"long \0BFM \4" + (size * 360_000).to_bytes(4, "little") + b"\4" + (40).to_bytes(4, "little"))
        out.truncate(out.tell() + size * 360_000 * 40 * 4)
    row = "0.01 " * 40 + "\n"
    Path("rnn").write_text(f"<RecurrentComponent> 40 40 [ {row * 40} ] [ {row * 40} ] [ {row} ]")
    return "nnet-forward rnn ark:feats.ark ark:/dev/null"


def script(size: int) -> str:
    entry = b"key [ 1 2 3\n 4 5 6 ]\n"
    Path("in.ark").write_bytes(entry * size * 100_000)
    Path("stats").write_text("[ 1 2 3 2\n 9 9 9 0 ]")
    with open("in.scp", "w") as features, open("stats.scp", "w") as stats:
        for index in range(size * 100_000):
            features.write(f"u{index} in.ark:{index * len(entry) + 4}\n")
            stats.write(f"u{index} stats:0\n")
    return "apply-cmvn scp:stats.scp scp:in.scp ark,scp:out.ark,out.scp"


def components(size: int) -> str:
    dim, layers = 64, size * 100
    row = "0.01 " * dim + "\n"
    affine = f"<FixedAffineComponent> <LinearParams> [ {row * dim} ] <BiasParams> [ {row} ] </FixedAffineComponent>"
    norm = f"<NormalizeComponent> <InputDim> {dim} <TargetRms> 1 <AddLogStddev> F </NormalizeComponent>"
    nodes, parts, last = [f"input-node name=input dim={dim}"], [], "input"
    for layer in range(layers):
        nodes.append(f"component-node name=a{layer} component=a{layer} input={last}")
        nodes.append(f"component-node name=n{layer} component=n{layer} input=Sum(a{layer}, {last})")
        parts.append(f"<ComponentName> a{layer} {affine}\n<ComponentName> n{layer} {norm}")
        last = f"n{layer}"
    lines = ["<Nnet3>", *nodes, f"output-node name=output input={last}", "", f"<NumComponents> {2 * layers}", *parts]
    Path("deep").write_text("\n".join([*lines, "</Nnet3>"]))
    Path("feats.ark").write_text(f"key [ {row * 1000} ]")
    return "nnet3-compute deep ark:feats.ark ark:/dev/null"


def text_model(size: int) -> str:
    row = "-0.0123456 " * 3000 + "\n"
    with open("wide", "w") as out:
        for _ in range(size):
            out.writelines(["<AffineTransform> 3000 3000 [\n", *[row] * 3000, f"]\n[ {row} ]\n"])
    Path("feats.ark").write_text(f"key [ {row * 10} ]")
    return "nnet-forward wide ark:feats.ark ark:/dev/null"


# Each makes its files in the current folder, and returns the command.
JOBS: dict[str, Callable[[int], str]] = {
    job.__name__: job for job in (audio, recurrent, script, components, text_model)
}


def measure(subject: Path, job: Callable[[int], str], size: int) -> tuple[float, float]:
    """Seconds and peak MiB. GNU time starts the tool, since a child of ours would inherit our own peak."""
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        command, runs = ["time", "--format=%M", str(subject), *job(size).split()], []
        # A virtual machine is slow to touch memory for the first time.
        for _ in range(2):
            start = time.perf_counter()
            done = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=False)
            if done.returncode:
                sys.exit(done.stderr)
            runs.append((time.perf_counter() - start, int(done.stderr.split()[-1]) / 1024))
        return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--subject", type=Path, default=ROOT / "target/release/jebena")
    args = parser.parse_args()
    subject = args.subject.resolve()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| job | usual size | ten times | time grows | memory grows |\n|" + " --- |" * 5)
    for name in args.jobs or JOBS:
        (short, small), (long, large) = (measure(subject, JOBS[name], size) for size in (1, 10))
        sizes = f"{short:.2f} s, {small:.0f} MiB | {long:.2f} s, {large:.0f} MiB"
        print(f"| {name} | {sizes} | {long / short:.1f} | {large / small:.1f} |", flush=True)


if __name__ == "__main__":
    main()
