"""Times the products of `cargo bench --bench products` beside NumPy and SciPy on one thread, and prints ratios."""

import os
import subprocess
import time
from collections.abc import Callable

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import scipy.sparse

ROUNDS = 7


def best_seconds(work: Callable[[], object]) -> float:
    begun, times = time.perf_counter(), []
    while time.perf_counter() - begun < 1:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def matmul(shape: tuple[int, ...], kind: str) -> float:
    a, b, out = (np.random.default_rng(seed).random(shape).astype(kind) for seed in range(3))
    return best_seconds(lambda: np.matmul(a, b, out=out))


def ours(name: str) -> float:
    line = subprocess.check_output(["cargo", "bench", "--quiet", "--bench", "products", "--", name], text=True)
    return float(line.split(": ")[1])


def main() -> None:
    sparse = scipy.sparse.random(2048, 2048, density=0.05, format="csr", dtype="f4")
    dense = np.random.default_rng(0).random((2048, 2048), dtype="f4")
    peers: dict[str, Callable[[], float]] = {
        "f32": lambda: matmul((2048, 2048), "f4"),
        "f64": lambda: matmul((2048, 2048), "f8"),
        "batched": lambda: matmul((1000, 32, 32), "f4"),
        "sparse": lambda: best_seconds(lambda: sparse @ dense),
        "f32, two threads": lambda: ours("f32"),
        "f64, two threads": lambda: ours("f64"),
    }
    for name, peer in peers.items():
        # The sides take turns, so that a slow spell of the machine falls on both.
        own, other = (min(side) for side in zip(*[(ours(name), peer()) for _ in range(ROUNDS)], strict=True))
        print(f"{name:18} {own * 1e3:8.2f} ms, baseline {other * 1e3:8.2f} ms, ratio {other / own:.2f}", flush=True)


if __name__ == "__main__":
    main()
