#!/usr/bin/env python3
"""Times jebena against real Kaldi on one core, as whole processes, and measures how far their outputs differ.

    benches/race/race.py [WORKLOAD...] [--precisions f32 int8] [--chart docs/speed.svg]

Both get the same command line. Kaldi also gets its fastest options, and the BLAS that suits the processor: MKL on
Intel, else OpenBLAS. Needs a release build, GNU time, and micromamba to install Kaldi. Models and Kaldi's output are
built once, under the cache folder.
"""

import argparse
import math
import os
import pickle
import shlex
import struct
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path

from chart import chart
from workloads import WORKLOADS

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jebena", "workloads")
Sample = tuple[list[bytes], list[float]]


def run(command: list[str], folder: Path, output: str) -> tuple[float, int]:
    """Returns wall seconds and peak resident MiB."""
    env = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    env["OPENBLAS_NUM_THREADS"] = env["MKL_NUM_THREADS"] = "1"
    pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    with tempfile.TemporaryFile() as log, tempfile.NamedTemporaryFile("r") as peak:
        measure = ["/usr/bin/time", "-f", "%M", "-o", peak.name]
        start = time.perf_counter()
        code = subprocess.call([*measure, *pin, *command, f"ark:{output}"], cwd=folder, env=env, stderr=log)
        seconds = time.perf_counter() - start
        if code:
            log.seek(0)
            sys.exit(f"{shlex.join(command)} failed: {log.read().decode(errors='replace')[-300:]}")
        return seconds, int(peak.read()) >> 10


def sample(ark: Path) -> Sample:
    """Returns the keys and shapes of a binary float archive, and about 4000 of each entry's values."""
    headers: list[bytes] = []
    values: list[float] = []
    data, at = ark.read_bytes(), 0
    while at < len(data):
        kind = data.index(b" \0B", at) + 3
        dims = struct.unpack_from("<xixi" if data[kind : kind + 2] == b"FM" else "<xi", data, kind + 3)
        body, count = kind + 3 + 5 * len(dims), math.prod(dims)
        headers.append(data[at:body])
        at = body + 4 * count
        values += array("f", data[body:at])[:: (count // 4000) | 1]
    return headers, values


def sampled_output(command: list[str], folder: Path) -> Sample:
    with tempfile.NamedTemporaryFile() as ark:
        run(command, folder, ark.name)
        return sample(Path(ark.name))


def relative_error(got: Sample, want: Sample) -> float:
    (got_headers, a), (want_headers, b) = got, want
    if got_headers != want_headers:
        return math.inf
    mean = sum(b) / len(b)
    return math.dist(a, b) / math.dist(b, [mean] * len(b))


def race(name: str, subject: Path, precisions: list[str], runs: int) -> dict[str, float]:
    """Prints the workload's row of the table, and returns its ratios."""
    workload, folder = WORKLOADS[name], CACHE / name
    tool, *rest = workload.command.split()
    kaldi = [tool, *workload.kaldi_best.split(), *rest]
    ours = [[str(subject), tool, f"--precision={precision}", *rest] for precision in precisions]
    wanted = folder / "wanted.pickle"
    if not wanted.exists():
        folder.mkdir(parents=True, exist_ok=True)
        workload.build(folder)
        wanted.write_bytes(pickle.dumps(sampled_output(kaldi, folder)))
    errors = [relative_error(sampled_output(side, folder), pickle.loads(wanted.read_bytes())) for side in ours]
    # The sides take turns, so that a slow spell of the machine falls on all of them.
    rounds = [[run(side, folder, os.devnull) for side in [kaldi, *ours]] for _ in range(runs)]
    (kaldi_seconds, kaldi_mib), *best = (min(side) for side in zip(*rounds, strict=True))
    cells, ratios = [name, f"{kaldi_seconds:.2f} s, {kaldi_mib} MiB"], {}
    for precision, (seconds, mib), error in zip(precisions, best, errors, strict=True):
        ratios[precision] = kaldi_seconds / seconds
        cells += [f"{seconds:.2f} s, {mib} MiB", f"**{ratios[precision]:.2f}**", f"{error:.1e}"]
    print("|", " | ".join(cells), "|", flush=True)
    return ratios


def main() -> None:
    here = Path(__file__).resolve().parent
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--subject", type=Path, default=here.parent.parent / "target/release/jebena")
    parser.add_argument("--precisions", nargs="+", choices=["f32", "bf16", "int8"], default=["f32", "int8"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    args = parser.parse_args()
    if unknown := set(args.workloads) - set(WORKLOADS):
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")

    blas = "mkl" if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else "openblas"
    prefix = subprocess.check_output([here.parents[1] / "scripts/kaldi-prefix", blas], text=True).strip()
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    heads = ["workload", f"Kaldi ({blas})", *(head for each in args.precisions for head in (each, "ratio", "error"))]
    print("|", " | ".join(heads), "|\n|" + " --- |" * len(heads))
    names = args.workloads or WORKLOADS
    ratios = {name: race(name, args.subject.resolve(), args.precisions, args.runs) for name in names}
    if args.chart:
        args.chart.write_text(chart(ratios))


if __name__ == "__main__":
    main()
