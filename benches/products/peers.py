"""Times the products of `cargo bench --bench products` beside NumPy and SciPy on one thread, and prints ratios."""

import os
import subprocess
import time
from collections.abc import Callable

# OpenBLAS reads this when NumPy is imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import scipy.sparse

ROUNDS = 7
ROUND_SECONDS = 1


def best_seconds(work: Callable[[], object]) -> float:
    """Repeats `work` for one round, and returns its best time."""
    round_end = time.perf_counter() + ROUND_SECONDS
    times = []
    while time.perf_counter() < round_end:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def numpy_seconds(shape: tuple[int, ...], dtype: str) -> float:
    left = np.random.default_rng(0).random(shape).astype(dtype)
    right = np.random.default_rng(1).random(shape).astype(dtype)
    out = np.random.default_rng(2).random(shape).astype(dtype)
    return best_seconds(lambda: np.matmul(left, right, out=out))


def our_seconds(name: str) -> float:
    """Runs one product of the Rust benchmark, which prints "NAME: SECONDS"."""
    line = subprocess.check_output(["cargo", "bench", "--quiet", "--bench", "products", "--", name], text=True)
    return float(line.split(": ")[1])


def main() -> None:
    sparse = scipy.sparse.random(2048, 2048, density=0.05, format="csr", dtype="f4")
    dense = np.random.default_rng(0).random((2048, 2048), dtype="f4")
    baselines: dict[str, Callable[[], float]] = {
        "f32": lambda: numpy_seconds((2048, 2048), "f4"),
        "f64": lambda: numpy_seconds((2048, 2048), "f8"),
        "batched": lambda: numpy_seconds((1000, 32, 32), "f4"),
        "sparse": lambda: best_seconds(lambda: sparse @ dense),
        # Two threads are compared with our own time on one.
        "f32, two threads": lambda: our_seconds("f32"),
        "f64, two threads": lambda: our_seconds("f64"),
    }
    for name, baseline_seconds in baselines.items():
        our_times = []
        baseline_times = []
        # The sides take turns, so that a slow spell of the machine falls on both.
        for _ in range(ROUNDS):
            our_times.append(our_seconds(name))
            baseline_times.append(baseline_seconds())
        ours = min(our_times)
        baseline = min(baseline_times)
        times = f"{ours * 1e3:8.2f} ms, baseline {baseline * 1e3:8.2f} ms"
        print(f"{name:18} {times}, ratio {baseline / ours:.2f}", flush=True)


if __name__ == "__main__":
    main()
