"""Compiles every .cu file to the PTX beside it with NVRTC, and assembles that for sm_75 and sm_90.

    pip install -r scripts/requirements.txt
    python3 scripts/ptx.py [--check]

With --check nothing is written, and stale PTX is an error. NVRTC may number its registers differently from one run to
the next, so PTX is judged by its first line, which holds a hash of its sources.
"""

import ctypes
import hashlib
import importlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLKIT = Path(importlib.import_module("nvidia").__path__[0])
NVRTC = ctypes.CDLL(str(TOOLKIT / "cuda_nvrtc/lib/libnvrtc.so.12"))
ARCHITECTURES = ("sm_75", "sm_90")


def fetch(program: ctypes.c_void_p, what: str) -> str:
    """Gets a program's "PTX" or "ProgramLog". NVRTC has one call for the size of each, and one for its text."""
    size = ctypes.c_size_t()
    getattr(NVRTC, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(NVRTC, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_to_ptx(source: Path) -> str:
    options = [b"-arch=compute_75", b"-std=c++17", b"-I" + bytes(ROOT / "kernels")]
    program = ctypes.c_void_p()
    NVRTC.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    c_options = (ctypes.c_char_p * len(options))(*options)
    status = NVRTC.nvrtcCompileProgram(program, len(options), c_options)
    if status != 0:
        sys.exit(fetch(program, "ProgramLog"))
    return fetch(program, "PTX")


def stamp_of(source: Path) -> str:
    """A comment line that changes with the source and with the headers that it may include."""
    inputs = [source, *sorted(ROOT.glob("kernels/*.cuh"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    return f"// Made by scripts/ptx.py from sources with the SHA-256 {digest}\n"


def check_assembles(ptx: Path) -> None:
    ptxas = TOOLKIT / "cuda_nvcc/bin/ptxas"
    for architecture in ARCHITECTURES:
        subprocess.run([ptxas, "-arch", architecture, "-o", os.devnull, ptx], check=True)


def main() -> None:
    only_check = "--check" in sys.argv
    sources = [*ROOT.glob("kernels/*.cu"), *ROOT.glob("benches/**/*.cu")]
    for source in sorted(sources):
        ptx = source.with_suffix(".ptx")
        stamp = stamp_of(source)
        if not only_check:
            ptx.write_text(stamp + compile_to_ptx(source))
        elif not ptx.exists() or not ptx.read_text().startswith(stamp):
            sys.exit(f"{ptx.relative_to(ROOT)} is stale: run scripts/ptx.py")
        check_assembles(ptx)


if __name__ == "__main__":
    main()
