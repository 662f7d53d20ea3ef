"""The parts of the CUDA toolkit that scripts/requirements.txt installs: NVRTC, ptxas and nvdisasm."""

import ctypes
import importlib
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLKIT = Path(importlib.import_module("nvidia").__path__[0])
NVRTC = ctypes.CDLL(str(TOOLKIT / "cuda_nvrtc/lib/libnvrtc.so.12"))


@dataclass
class Usage:
    """What a kernel needs of a multiprocessor, as ptxas reports it."""

    registers: int
    shared_bytes: int
    spilled_bytes: int


def fetch(program: ctypes.c_void_p, what: str) -> str:
    """Gets a program's "PTX" or "ProgramLog". NVRTC has one call for the size of each, and one for its text."""
    size = ctypes.c_size_t()
    getattr(NVRTC, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(NVRTC, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_to_ptx(source: Path, capability: int) -> str:
    options = [b"-arch=compute_%d" % capability, b"-std=c++17", b"-I" + bytes(ROOT / "kernels")]
    program = ctypes.c_void_p()
    NVRTC.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), source.name.encode(), 0, None, None)
    c_options = (ctypes.c_char_p * len(options))(*options)
    status = NVRTC.nvrtcCompileProgram(program, len(options), c_options)
    if status != 0:
        sys.exit(fetch(program, "ProgramLog"))
    return fetch(program, "PTX")


def assemble(ptx: Path, capability: int, cubin: Path) -> dict[str, Usage]:
    """Writes the machine code to `cubin`, and returns the usage of each kernel."""
    command = [str(TOOLKIT / "cuda_nvcc/bin/ptxas"), "-v", f"-arch=sm_{capability}", "-o", str(cubin), str(ptx)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        sys.exit(result.stderr)
    usages = {}
    for report in result.stderr.split("Compiling entry function '")[1:]:
        name = report[: report.index("'")]
        usages[name] = Usage(
            registers=total(r"Used (\d+) registers", report),
            shared_bytes=total(r"(\d+) bytes smem", report),
            spilled_bytes=total(r"(\d+) bytes spill stores", report),
        )
    return usages


def total(pattern: str, text: str) -> int:
    return sum(map(int, re.findall(pattern, text)))


def disassemble(cubin: Path) -> dict[str, str]:
    """The machine code of each kernel, as text."""
    command = [str(TOOLKIT / "cu13/bin/nvdisasm"), "--print-code", "--no-dataflow", str(cubin)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r"^\.text\.(\w+):$", listing, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))
