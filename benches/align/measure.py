"""Runs a command, and measures it."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Cost(NamedTuple):
    """What a command took, with all the processes that it started."""

    cpu_seconds: float
    wall_seconds: float
    peak_mib: float

    def columns(self) -> str:
        return f"{self.cpu_seconds:.2f} s | {self.wall_seconds:.2f} s | {self.peak_mib:.0f} MiB"


def run(*command: str | Path, env: dict[str, str] | None = None) -> Cost:
    """Runs a command under GNU time. A direct child of this process would inherit its peak memory."""
    with tempfile.NamedTemporaryFile("r") as report:
        start = time.perf_counter()
        timed = ["time", "--format=%U %S %M", f"--output={report.name}", *map(str, command)]
        done = subprocess.run(timed, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        wall_seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(done.stdout)
        user, system, peak_kib = map(float, report.read().split())
    return Cost(user + system, wall_seconds, peak_kib / 1024)
