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

ROUNDS = 5


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    """Prints a row of the table, with the best time of each side."""
    our_times = []
    peer_times = []
    # The sides take turns, so that a slow spell of the machine falls on both.
    for _ in range(ROUNDS):
        our_times.append(seconds(ours))
        peer_times.append(seconds(peer))
    our_best = min(our_times)
    peer_best = min(peer_times)
    print(f"| {name} | {our_best:.3f} s | {peer_best:.3f} s | {peer_best / our_best:.2f} |", flush=True)


def our_rows(rspecifier: str) -> int:
    return sum(len(array) for _, array in jebena.read_table(rspecifier))


def peer_rows(rspecifier: str) -> int:
    with kaldi_native_io.SequentialFloatMatrixReader(rspecifier) as table:
        return sum(len(array) for _, array in table)


def compare_tables(folder: Path, rng: np.random.Generator, count: int, rows: int, cols: int) -> None:
    """Writes `count` random matrices, plain and then compressed, and times reading them as ark and as scp."""
    for form in ("plain", "compressed"):
        with jebena.write_table(f"ark,scp:{folder}/ark,{folder}/scp", compress=form == "compressed") as writer:
            for index in range(count):
                writer[f"u{index}"] = rng.standard_normal((rows, cols), "f4")
        for kind in ("ark", "scp"):
            rspecifier = f"{kind}:{folder}/{kind}"
            name = f"{count} of {rows} x {cols}, {form}, {kind}"
            compare(name, partial(our_rows, rspecifier), partial(peer_rows, rspecifier))


def compare_scoring(folder: Path) -> None:
    """Times the workload in `folder` from Python, beside nnet3-compute."""
    model_path = str(folder / "model")
    features_rspecifier = f"ark:{folder / 'feats.ark'}"
    ivectors_rspecifier = f"ark:{folder / 'ivectors.ark'}"

    def one_by_one() -> None:
        model = jebena.load(model_path, frame_subsampling_factor=3)
        ivectors = jebena.open_table(ivectors_rspecifier)
        for key, features in jebena.read_table(features_rspecifier):
            model(features, ivectors[key])

    def as_list() -> None:
        features = dict(jebena.read_table(features_rspecifier))
        ivectors = jebena.open_table(ivectors_rspecifier)
        model = jebena.load(model_path, frame_subsampling_factor=3)
        model(list(features.values()), [ivectors[key] for key in features])

    options = ["--frame-subsampling-factor=3", f"--ivectors={ivectors_rspecifier}"]
    command = ["jebena", "nnet3-compute", *options, model_path, features_rspecifier, f"ark:{os.devnull}"]
    tool = partial(subprocess.run, command, check=True, capture_output=True)
    compare("load, then a call for each utterance", one_by_one, tool)
    compare("load, then one call with a list", as_list, tool)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    print("| work | Python package | peer | times as fast |")
    print("| --- | --- | --- | --- |")
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        compare_tables(Path(folder), rng, count=2000, rows=800, cols=80)
        compare_tables(Path(folder), rng, count=20000, rows=50, cols=13)
    compare_scoring(args.folder)


if __name__ == "__main__":
    main()
