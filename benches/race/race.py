#!/usr/bin/env python3
"""Times jebena against real Kaldi on one core, as whole processes, and measures how far their outputs differ.

    benches/race/race.py [WORKLOAD...] [--precisions f32 int16 int8] [--onnx-runtime] [--chart docs/speed.svg]

Both get the same command line. Kaldi also gets its fastest options, and the BLAS that suits the processor: MKL on
Intel, else OpenBLAS. Needs x86-64, a C compiler, a release build, GNU time, and micromamba to install Kaldi.
Models and Kaldi's output are built once, under the cache folder.
"""

import argparse
import math
import os
import pickle
import shlex
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from array import array
from pathlib import Path
from typing import NamedTuple

from chart import chart
from workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jebena", "workloads")
# Outputs are compared on about this many values of each entry, which keeps the cache small.
SAMPLED_VALUES = 4000
PRECISIONS = ["f32", "int16", "int8"]
BINARY_MARK = b" \0B"
FLOAT_BYTES = 4


class Cost(NamedTuple):
    """What one run took. The least of several is the quickest."""

    seconds: float
    peak_mib: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mib} MiB"


class Sample(NamedTuple):
    """Enough of an archive to compare it with another."""

    headers: list[bytes]  # the key and shape of each entry
    values: list[float]


def run(command: list[str], folder: Path, output: str) -> Cost:
    """Runs a tool on one core, with `output` as the archive that it writes."""
    env = dict(os.environ)
    # Let OpenBLAS choose its kernels for this processor.
    env.pop("OPENBLAS_CORETYPE", None)
    env.pop("OPENBLAS_L2_SIZE", None)
    env["OPENBLAS_NUM_THREADS"] = "1"
    env["MKL_NUM_THREADS"] = "1"
    pin = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    with tempfile.TemporaryFile() as log, tempfile.NamedTemporaryFile("r") as peak_kib:
        measure = ["/usr/bin/time", "-f", "%M", "-o", peak_kib.name]
        start = time.perf_counter()
        status = subprocess.call([*measure, *pin, *command, f"ark:{output}"], cwd=folder, env=env, stderr=log)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{shlex.join(command)} failed: {log.read().decode(errors='replace')[-300:]}")
        return Cost(seconds, int(peak_kib.read()) // 1024)


def sample(archive: Path) -> Sample:
    """Samples a binary archive of float matrices or vectors."""
    result = Sample(headers=[], values=[])
    data = archive.read_bytes()
    entry_start = 0
    while entry_start < len(data):
        # An entry is a key, the mark, "FM " or "FV ", each dimension after its size byte, and the values.
        token_start = data.index(BINARY_MARK, entry_start) + len(BINARY_MARK)
        shape_format = "<xixi" if data.startswith(b"FM", token_start) else "<xi"
        shape_start = token_start + len(b"FM ")
        count = math.prod(struct.unpack_from(shape_format, data, shape_start))
        values_start = shape_start + struct.calcsize(shape_format)
        entry_end = values_start + FLOAT_BYTES * count

        # The step is odd, so that it does not keep to the even columns.
        step = (count // SAMPLED_VALUES) | 1
        result.headers.append(data[entry_start:values_start])
        result.values.extend(array("f", data[values_start:entry_end])[::step])
        entry_start = entry_end
    return result


def sampled_output(command: list[str], folder: Path) -> Sample:
    with tempfile.NamedTemporaryFile() as archive:
        run(command, folder, archive.name)
        return sample(Path(archive.name))


def relative_error(actual: Sample, expected: Sample) -> float:
    """The root-mean-square difference, over the standard deviation of the expected values."""
    if actual.headers != expected.headers:
        return math.inf
    mean = sum(expected.values) / len(expected.values)
    spread = math.dist(expected.values, [mean] * len(expected.values))
    return math.dist(actual.values, expected.values) / spread


def kaldi_output(name: str, kaldi_command: list[str]) -> Sample:
    """Kaldi's output on a workload. On first use, this builds the workload and runs Kaldi."""
    folder = CACHE / name
    cached = folder / "wanted.pickle"
    if not cached.exists():
        folder.mkdir(parents=True, exist_ok=True)
        WORKLOADS[name].build(folder)
        # A plain tuple, so that the cache does not depend on this module's classes.
        cached.write_bytes(pickle.dumps(tuple(sampled_output(kaldi_command, folder))))
    return Sample(*pickle.loads(cached.read_bytes()))


def best_costs(commands: list[list[str]], folder: Path, runs: int) -> list[Cost]:
    """The best run of each command. They take turns, so that a slow spell of the machine falls on all of them."""
    costs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(runs):
        for command, command_costs in zip(commands, costs, strict=True):
            command_costs.append(run(command, folder, os.devnull))
    return [min(command_costs) for command_costs in costs]


def print_row(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def ceilings() -> dict[str, float]:
    """The most operations that a core does in a nanosecond, for each precision that peak.c can measure here."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["cc", "-O2", Path(__file__).with_name("peak.c"), "-o", f"{folder}/peak"], check=True)
        lines = subprocess.check_output(f"{folder}/peak", text=True).splitlines()
    # A line is "PRECISION, INSTRUCTIONS SPEED Gop/s". The widest instructions come last.
    return {line.split(",")[0]: float(line.split()[-2]) for line in lines}


def plain_gigaflop(command: list[str], folder: Path) -> float:
    """The arithmetic of plain multiplies, from the line "all steps MILLISECONDS GFLOP/S" of jebena's profile."""
    jebena, tool, *arguments = command
    profiled = [jebena, tool, "--profile", *arguments, f"ark:{os.devnull}"]
    log = subprocess.run(profiled, cwd=folder, capture_output=True, text=True, check=True).stderr
    total = next(line for line in log.splitlines() if line.startswith("all steps"))
    milliseconds, speed = map(float, total.split()[-2:])
    return milliseconds * speed / 1000


def race(name: str, args: argparse.Namespace, ceiling_of: dict[str, float]) -> dict[str, float]:
    """Prints the workload's rows of the table, and returns Kaldi's time over ours for each precision."""
    workload = WORKLOADS[name]
    folder = CACHE / name
    tool, *arguments = workload.command.split()
    kaldi_command = [tool, *workload.kaldi_best.split(), *arguments]
    subject = str(args.subject.resolve())
    our_commands = [[subject, tool, f"--precision={precision}", *arguments] for precision in args.precisions]

    expected = kaldi_output(name, kaldi_command)
    errors = [relative_error(sampled_output(command, folder), expected) for command in our_commands]
    gigaflop = plain_gigaflop(our_commands[-1], folder)
    kaldi_cost, *our_costs = best_costs([kaldi_command, *our_commands], folder, args.runs)
    peer_seconds = {}
    if args.onnx_runtime:
        import ort_peer

        peer_seconds = ort_peer.measure(name)

    ratios: dict[str, float] = {}
    for precision, cost, error in zip(args.precisions, our_costs, errors, strict=True):
        cells = ["", ""] if ratios else [name, str(kaldi_cost)]
        ratios[precision] = kaldi_cost.seconds / cost.seconds
        cells += [precision, str(cost), f"**{ratios[precision]:.2f}**"]
        cells.append(f"{peer_seconds[precision]:.2f} s" if precision in peer_seconds else "")
        cells.append(f"{gigaflop / cost.seconds / ceiling_of[precision]:.0%}" if precision in ceiling_of else "")
        print_row([*cells, f"{error:.1e}"])
    return ratios


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(WORKLOADS))
    parser.add_argument("--subject", type=Path, default=ROOT / "target/release/jebena")
    parser.add_argument("--precisions", nargs="+", choices=[*PRECISIONS, "bf16"], default=PRECISIONS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--onnx-runtime", action="store_true", help="time that too; see ort_peer.py")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    args = parser.parse_args()
    unknown = set(args.workloads) - set(WORKLOADS)
    if unknown:
        parser.error(f"no such workload: {', '.join(sorted(unknown))}")
    return args


def put_kaldi_on_path() -> str:
    """Takes the Kaldi whose BLAS suits the processor, and returns the name of that BLAS."""
    blas = "mkl" if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else "openblas"
    kaldi_prefix = subprocess.check_output([ROOT / "scripts/kaldi-prefix", blas], text=True).strip()
    os.environ["PATH"] = f"{kaldi_prefix}/bin:{os.environ['PATH']}"
    return blas


def main() -> None:
    args = parse_arguments()
    blas = put_kaldi_on_path()

    ceiling_of = ceilings()
    print(f"Ceilings in Gop/s: {ceiling_of}")
    headings = ["workload", f"Kaldi ({blas})", "precision", "jebena", "ratio", "ONNX Runtime", "of ceiling", "error"]
    print_row(headings)
    print_row(["---"] * len(headings))

    ratios = {name: race(name, args, ceiling_of) for name in args.workloads or WORKLOADS}
    for precision in args.precisions:
        mean = statistics.geometric_mean(of_workload[precision] for of_workload in ratios.values())
        print_row(["geometric mean", "", precision, "", f"**{mean:.2f}**", "", "", ""])
    if args.chart:
        args.chart.write_text(chart(ratios))


if __name__ == "__main__":
    main()
