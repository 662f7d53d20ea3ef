#!/usr/bin/env python3
"""Times jebena's decoders against real Kaldi's on one core, as whole processes, and compares their lattices.

    benches/race/decode.py [--runs N]
    benches/race/decode.py --minutes 10 60

Both get the beams of Kaldi's chain recipes, and Kaldi also gets its fastest options. With --minutes, jebena alone
decodes one utterance of each length. Needs a release build, GNU time, and micromamba to install Kaldi. The task is
built once, under the cache folder.
"""

import argparse
import struct
import tempfile
from pathlib import Path
from typing import NamedTuple

from decode_task import DIM, build, shell
from race import CACHE, ROOT, put_kaldi_on_path, run

FOLDER = CACHE / "decode-1"
LATTICE_BEAM = 8
BEAMS = f"--acoustic-scale=1.0 --beam=15 --max-active=7000 --lattice-beam={LATTICE_BEAM} --allow-partial=true"
NETWORK = "--frame-subsampling-factor=3 --ivectors=ark:ivectors.ark"
# Kaldi is fastest if it prunes its lattice once, at the end.
PRUNE_LAST = "--prune-interval=10000"
FRAMES_PER_MINUTE = 6000


class Workload(NamedTuple):
    tool: str
    arguments: str
    kaldi_options: str


WORKLOADS = {
    "search": Workload("latgen-faster-mapped", f"{BEAMS} transitions.mdl HCLG.fst ark:scores.ark", PRUNE_LAST),
    "nnet3": Workload(
        "nnet3-latgen-faster",
        f"{BEAMS} {NETWORK} final.mdl HCLG.fst ark:feats.ark",
        f"{PRUNE_LAST} --frames-per-chunk=450",
    ),
}


def quality(lattices: Path) -> str:
    """The cost of the best paths, and the distinct words within the lattice beam for each word on those paths."""
    shell(
        f"""lattice-1best ark:{lattices.name} ark:- |
            nbest-to-linear ark:- ark:/dev/null ark,t:words ark,t:graph ark,t:acoustic
        lattice-prune --beam={LATTICE_BEAM} ark:{lattices.name} ark,t:pruned""",
        lattices.parent,
    )

    def values(table: str) -> list[str]:
        lines = (lattices.parent / table).read_text().splitlines()
        return [value for line in lines for value in line.split()[1:]]

    cost = sum(map(float, values("graph") + values("acoustic")))
    rivals = 0
    for lattice in (lattices.parent / "pruned").read_text().split("\n\n"):
        arcs = [line.split() for line in lattice.splitlines()]
        rivals += len({arc[2] for arc in arcs if len(arc) > 2} - {"0"})
    return f"cost {cost:.1f}, depth {rivals / len(values('words')):.2f}"


def race(jebena: str, runs: int, scratch: Path) -> None:
    for name, workload in WORKLOADS.items():
        kaldi_command = [workload.tool, *workload.kaldi_options.split(), *workload.arguments.split()]
        our_command = [jebena, workload.tool, *workload.arguments.split()]
        kaldi_costs = []
        our_costs = []
        for _ in range(runs):
            kaldi_costs.append(run(kaldi_command, FOLDER, str(scratch / "kaldi.lat")))
            our_costs.append(run(our_command, FOLDER, str(scratch / "jebena.lat")))
        print(f"{name}: ratio {min(kaldi_costs).seconds / min(our_costs).seconds:.2f}")
        print(f"  Kaldi   {min(kaldi_costs)}, {quality(scratch / 'kaldi.lat')}")
        print(f"  jebena  {min(our_costs)}, {quality(scratch / 'jebena.lat')}", flush=True)


def write_long_utterance(path: Path, minutes: int) -> None:
    """Joins the task's utterances, again and again, under the key of the first."""
    head = struct.Struct("<12sxixi")  # the key, the marks, the rows and the columns
    row_bytes = 4 * DIM
    archive = (FOLDER / "feats.ark").read_bytes()
    values = b""
    start = 0
    while start < len(archive):
        _, rows, _ = head.unpack_from(archive, start)
        start += head.size
        values += archive[start : start + rows * row_bytes]
        start += rows * row_bytes
    rows = minutes * FRAMES_PER_MINUTE
    repeated = values * (rows * row_bytes // len(values) + 1)
    path.write_bytes(b"utt000 \0BFM " + struct.pack("<bibi", 4, rows, 4, DIM) + repeated[: rows * row_bytes])


def decode_long(jebena: str, minutes: int, scratch: Path) -> None:
    write_long_utterance(scratch / "long.ark", minutes)
    options = f"{BEAMS} {NETWORK}".split()
    command = [jebena, "nnet3-latgen-faster", *options, "final.mdl", "HCLG.fst", f"ark:{scratch}/long.ark"]
    cost = run(command, FOLDER, str(scratch / "long.lat"))
    lattice_mib = (scratch / "long.lat").stat().st_size / 2**20
    print(f"{minutes} minutes: {cost}, for a lattice of {lattice_mib:.1f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--subject", type=Path, default=ROOT / "target/release/jebena", help="the jebena binary")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--minutes", type=int, nargs="+", default=[])
    args = parser.parse_args()

    put_kaldi_on_path()
    if not (FOLDER / "HCLG.fst").exists():
        build(FOLDER)

    jebena = str(args.subject.resolve())
    with tempfile.TemporaryDirectory() as scratch:
        for minutes in args.minutes:
            decode_long(jebena, minutes, Path(scratch))
        if not args.minutes:
            race(jebena, args.runs, Path(scratch))


if __name__ == "__main__":
    main()
