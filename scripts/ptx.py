"""Compiles every .cu file to the PTX beside it with NVRTC, and assembles that for sm_75 and sm_90.

    pip install -r scripts/requirements.txt
    python3 scripts/ptx.py [--check]

With --check nothing is written, and stale PTX is an error.
"""

import ctypes
import importlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLKIT = Path(importlib.import_module("nvidia").__path__[0])
NVRTC = ctypes.CDLL(str(TOOLKIT / "cuda_nvrtc/lib/libnvrtc.so.12"))


def fetch(program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(NVRTC, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(NVRTC, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_to_ptx(source: Path) -> str:
    options = [b"-arch=compute_75", b"-std=c++17", b"-I" + bytes(ROOT / "kernels")]
    program = ctypes.c_void_p()
    NVRTC.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    if NVRTC.nvrtcCompileProgram(program, len(options), (ctypes.c_char_p * len(options))(*options)):
        sys.exit(fetch(program, "ProgramLog"))
    return fetch(program, "PTX")


def main() -> None:
    for source in sorted([*ROOT.glob("kernels/*.cu"), *ROOT.glob("benches/**/*.cu")]):
        ptx, text = source.with_suffix(".ptx"), compile_to_ptx(source)
        if "--check" not in sys.argv:
            ptx.write_text(text)
        elif not ptx.exists() or ptx.read_text() != text:
            sys.exit(f"{ptx.relative_to(ROOT)} is stale: run scripts/ptx.py")
        for arch in ("sm_75", "sm_90"):
            subprocess.run([TOOLKIT / "cuda_nvcc/bin/ptxas", "-arch", arch, "-o", os.devnull, ptx], check=True)


if __name__ == "__main__":
    main()
