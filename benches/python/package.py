"""Times the Python package: its table reading beside kaldi_native_io, and its calls beside the command line.

    pip install . kaldi_native_io
    python3 benches/python/package.py FOLDER

FOLDER is where benches/race/race.py keeps its `tdnnf` workload. The command is the `jebena` on PATH.
"""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jebena
import kaldi_native_io
import numpy as np


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    # The sides take turns, so that a slow spell of the machine falls on both.
    own, other = (min(side) for side in zip(*[(seconds(ours), seconds(peer)) for _ in range(5)], strict=True))
    print(f"| {name} | {own:.3f} s | {other:.3f} s | {other / own:.2f} |", flush=True)


def our_rows(specifier: str) -> int:
    return sum(len(array) for _, array in jebena.read_table(specifier))


def peer_rows(specifier: str) -> int:
    with kaldi_native_io.SequentialFloatMatrixReader(specifier) as table:
        return sum(len(array) for _, array in table)


def tables(folder: Path) -> None:
    random = np.random.default_rng(0)
    for count, shape in ((2000, (800, 80)), (20000, (50, 13))):
        for form in ("plain", "compressed"):
            with jebena.write_table(f"ark,scp:{folder}/ark,{folder}/scp", compress=form == "compressed") as writer:
                for index in range(count):
                    writer[f"u{index}"] = random.standard_normal(shape, "f4")
            for kind in ("ark", "scp"):
                specifier, name = f"{kind}:{folder}/{kind}", f"{count} of {shape[0]} x {shape[1]}, {form}, {kind}"
                compare(name, partial(our_rows, specifier), partial(peer_rows, specifier))


def calls(folder: Path) -> None:
    model, features, ivectors = (str(folder / name) for name in ("model", "feats.ark", "ivectors.ark"))

    def one_by_one() -> None:
        loaded, table = jebena.load(model, frame_subsampling_factor=3), jebena.open_table(f"ark:{ivectors}")
        for key, frames in jebena.read_table(f"ark:{features}"):
            loaded(frames, table[key])

    def as_list() -> None:
        frames, table = dict(jebena.read_table(f"ark:{features}")), jebena.open_table(f"ark:{ivectors}")
        jebena.load(model, frame_subsampling_factor=3)(list(frames.values()), [table[key] for key in frames])

    options = ["--frame-subsampling-factor=3", f"--ivectors=ark:{ivectors}"]
    command = ["jebena", "nnet3-compute", *options, model, f"ark:{features}", f"ark:{os.devnull}"]
    tool = partial(subprocess.run, command, check=True, capture_output=True)
    compare("load, then a call for each utterance", one_by_one, tool)
    compare("load, then one call with a list", as_list, tool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| work | Python package | peer | times as fast |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        tables(Path(folder))
    calls(args.folder)


if __name__ == "__main__":
    main()
