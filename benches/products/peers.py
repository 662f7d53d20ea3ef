"""Runs `cargo bench --bench products`, then the same products in NumPy and SciPy on one thread, and prints ratios."""

import os
import subprocess
import time
from collections.abc import Callable

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import scipy.sparse


def best_seconds(work: Callable[[], object]) -> float:
    begun, times = time.perf_counter(), []
    while time.perf_counter() - begun < 1.5:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def matmul(shape: tuple[int, ...], kind: str) -> float:
    a, b, out = (np.random.default_rng(seed).random(shape).astype(kind) for seed in range(3))
    return best_seconds(lambda: np.matmul(a, b, out=out))


def main() -> None:
    lines = subprocess.check_output(["cargo", "bench", "--quiet", "--bench", "products"], text=True).splitlines()
    ours = {name: float(seconds) for name, seconds in (line.split(": ") for line in lines)}
    sparse = scipy.sparse.random(2048, 2048, density=0.05, format="csr", dtype="f4")
    dense = np.random.default_rng(0).random((2048, 2048), dtype="f4")
    peers = {
        "f32": matmul((2048, 2048), "f4"),
        "f64": matmul((2048, 2048), "f8"),
        "batched": matmul((1000, 32, 32), "f4"),
        "sparse": best_seconds(lambda: sparse @ dense),
        "f32, two threads": ours["f32"],
        "f64, two threads": ours["f64"],
    }
    for name, peer in peers.items():
        print(f"{name:18} {ours[name] * 1e3:8.2f} ms, baseline {peer * 1e3:8.2f} ms, ratio {peer / ours[name]:.2f}")


if __name__ == "__main__":
    main()
