"""Compiles every .cu file to the PTX beside it with NVRTC, and assembles that for sm_75, sm_80 and sm_90.

    pip install -r scripts/requirements.txt
    python3 scripts/ptx.py [--check]

A kernel that spills registers on sm_80 or sm_90 is an error. With --check nothing is written, and stale PTX is an error
too. NVRTC may number its registers differently from one run to the next, so PTX is judged by its first line, which holds
a hash of its sources.
"""

import hashlib
import os
import sys
from pathlib import Path

from toolkit import ROOT, assemble, compile_to_ptx

OLDEST_CAPABILITY = 75
CAPABILITIES_WITHOUT_SPILLS = (80, 90)


def least_capability(source: Path) -> int:
    return 80 if source.stem == "pipelined" else OLDEST_CAPABILITY


def stamp_of(source: Path) -> str:
    """A comment line that changes with the source and with the headers that it may include."""
    inputs = [source, *sorted(ROOT.glob("kernels/*.cuh"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    return f"// Made by scripts/ptx.py from sources with the SHA-256 {digest}\n"


def find_spills(ptx: Path) -> list[str]:
    """Assembles the PTX for each GPU that can run it, and describes each spill that is not allowed."""
    spills = []
    if least_capability(ptx) == OLDEST_CAPABILITY:
        assemble(ptx, OLDEST_CAPABILITY, Path(os.devnull))
    for capability in CAPABILITIES_WITHOUT_SPILLS:
        for kernel, usage in assemble(ptx, capability, Path(os.devnull)).items():
            if usage.spilled_bytes:
                spills.append(f"{kernel} spills {usage.spilled_bytes} bytes on sm_{capability}")
    return spills


def main() -> None:
    only_check = "--check" in sys.argv
    sources = [*ROOT.glob("kernels/*.cu"), *ROOT.glob("benches/**/*.cu")]
    spills = []
    for source in sorted(sources):
        ptx = source.with_suffix(".ptx")
        stamp = stamp_of(source)
        if not only_check:
            ptx.write_text(stamp + compile_to_ptx(source, least_capability(source)))
        elif not ptx.exists() or not ptx.read_text().startswith(stamp):
            sys.exit(f"{ptx.relative_to(ROOT)} is stale: run scripts/ptx.py")
        spills += find_spills(ptx)
    if spills:
        sys.exit("\n".join(spills))


if __name__ == "__main__":
    main()
