"""Prints the table of the multiplies' machine code for docs/gpu.md, from the committed PTX.

    python3 scripts/multiplies.py

The inner loop is the shortest loop that holds a barrier and multiplies. Its instructions are counted along the path that
aligned operands take: it has all the arithmetic, all the wide loads from global memory, and least besides.
"""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from toolkit import ROOT, Usage, assemble, disassemble

MODULES = ("engine", "products", "halves", "pipelined")
MULTIPLIES = ("step_linear", "batch", "by_blocks")
ARITHMETIC = ("FFMA", "DFMA", "HMMA")

# One multiprocessor, as the CUDA programming guide describes those of 8.0 and 9.0.
SHARED_BYTES = {80: 164 << 10, 90: 228 << 10}
RESERVED_SHARED_BYTES_PER_BLOCK = 1 << 10
REGISTERS = 1 << 16
REGISTER_GRANULE = 8
MAX_THREADS = 2048

# As in kernels/common.cuh and kernels/pipelined_tile.cuh.
BLOCK_THREADS = 256
PIPELINE_BYTES = 90 << 10


@dataclass
class Instruction:
    opcode: str
    is_conditional: bool
    is_wide_load: bool
    target: int | None
    """For a branch, the index of the instruction that it goes to."""


class Count(NamedTuple):
    arithmetic: int
    wide_loads: int
    instructions: int


def parse(listing: str) -> list[Instruction]:
    """Reads lines such as `/*0a30*/ @!P0 BRA `(.L_x_7) ;`, and the labels between them."""
    labels = {}
    texts: list[str] = []
    for line in listing.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(texts)
        elif text := re.search(r"/\*[0-9a-f]{4,}\*/\s+(.*);", line):
            texts.append(text[1])
    instructions = []
    for source in texts:
        words = source.split()
        is_predicated = words[0].startswith("@")
        opcode, *modifiers = words[int(is_predicated)].split(".")
        is_wide_load = opcode in ("LDG", "LDGSTS") and ("128" in modifiers or "64" in modifiers)
        branch = re.search(r"`\((\.L\w+)\)", source) if opcode == "BRA" else None
        instructions.append(Instruction(opcode, is_predicated, is_wide_load, labels[branch[1]] if branch else None))
    return instructions


def best_path(code: list[Instruction], first: int, last: int) -> Count:
    """Of the forward paths from `first` to `last`, the shortest one with the most arithmetic and wide loads."""
    counts = {first: Count(0, 0, 0)}
    for index in range(first, last + 1):
        if index not in counts:
            continue
        instruction = code[index]
        before = counts[index]
        after = Count(
            arithmetic=before.arithmetic + (instruction.opcode in ARITHMETIC),
            wide_loads=before.wide_loads + instruction.is_wide_load,
            instructions=before.instructions + 1,
        )
        successors = []
        if instruction.target is None or instruction.is_conditional or index == last:
            successors.append(index + 1)
        if instruction.target is not None and index < instruction.target <= last:
            successors.append(instruction.target)
        for successor in successors:
            rivals = [after, counts.get(successor, after)]
            counts[successor] = max(rivals, key=lambda count: (count.arithmetic, count.wide_loads, -count.instructions))
    return counts[last + 1]


def inner_loop(code: list[Instruction]) -> Count:
    loops = []
    for last, instruction in enumerate(code):
        if instruction.target is None or instruction.target > last:
            continue
        opcodes = [member.opcode for member in code[instruction.target : last]]
        reads_tile = "LDS" in opcodes or "LDSM" in opcodes
        stores_results = "STG" in opcodes
        if "BAR" in opcodes and reads_tile and not stores_results:
            loops.append(range(instruction.target, last))
    shortest = min(loops, key=len)
    return best_path(code, shortest.start, shortest.stop)


def resident_blocks(kernel: str, usage: Usage, capability: int) -> int:
    registers = -(-usage.registers // REGISTER_GRANULE) * REGISTER_GRANULE * BLOCK_THREADS
    shared_bytes = usage.shared_bytes + RESERVED_SHARED_BYTES_PER_BLOCK
    if kernel.endswith("pipelined"):
        shared_bytes += PIPELINE_BYTES
    return min(REGISTERS // registers, SHARED_BYTES[capability] // shared_bytes, MAX_THREADS // BLOCK_THREADS)


def main() -> None:
    cells: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        cubin = Path(folder) / "code.cubin"
        for module in MODULES:
            for capability in SHARED_BYTES:
                usages = assemble(ROOT / f"kernels/{module}.ptx", capability, cubin)
                listings = disassemble(cubin)
                for kernel, usage in sorted(usages.items()):
                    if not kernel.startswith(MULTIPLIES):
                        continue
                    occupancy = resident_blocks(kernel, usage, capability) * BLOCK_THREADS / MAX_THREADS
                    loop = inner_loop(parse(listings[kernel]))
                    share = f"{loop.arithmetic} of {loop.instructions}, {loop.arithmetic / loop.instructions:.0%}"
                    cells.setdefault(kernel, []).extend([str(usage.registers), f"{occupancy:.1%}", share])
    print("| kernel | sm_80: registers | occupancy | arithmetic | sm_90: registers | occupancy | arithmetic |")
    print("| --- " * 7 + "|")
    for kernel, row in cells.items():
        print(f"| `{kernel}` | {' | '.join(row)} |")


if __name__ == "__main__":
    main()
