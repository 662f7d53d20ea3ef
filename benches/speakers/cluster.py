"""Times the clustering of one long recording's segments, against Kaldi's.

    python3 benches/speakers/cluster.py JEBENA KALDI_BIN [SEGMENTS]

The vectors are random: ten speakers in dimension 128. It needs NumPy and GNU time.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "align"))
from measure import run

SPEAKERS = 10
DIM = 128


def row(values: np.ndarray) -> str:
    return " ".join(f"{value:.4f}" for value in values)


def make_inputs(folder: Path, segments: int) -> None:
    """Draws the vectors from the PLDA that scores them."""
    random = np.random.default_rng(1)
    psi = 4 / np.arange(1, DIM + 1) ** 0.5
    centres = random.normal(size=(SPEAKERS, DIM)) * psi**0.5
    vectors = centres[random.integers(SPEAKERS, size=segments)] + random.normal(size=(segments, DIM))
    identity = "\n".join(map(row, np.eye(DIM)))
    (folder / "plda").write_text(f"<Plda> [ {row(np.zeros(DIM))} ] [\n{identity} ] [ {row(psi)} ] </Plda>\n")
    keys = [f"s{index:06}" for index in range(segments)]
    lines = (f"{key} [ {row(vector)} ]\n" for key, vector in zip(keys, vectors, strict=True))
    (folder / "vectors").write_text("".join(lines))
    (folder / "reco2utt").write_text(f"call {' '.join(keys)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("jebena")
    parser.add_argument("kaldi_bin")
    parser.add_argument("segments", type=int, nargs="?", default=10_000)
    args = parser.parse_args()
    jebena = args.jebena
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_inputs(folder, args.segments)
        reco2utt = f"ark:{folder}/reco2utt"
        scores = f"ark:{folder}/scores"
        vectors = f"ark:{folder}/vectors"
        run(jebena, "ivector-plda-scoring-dense", "--target-energy=0.1", folder / "plda", reco2utt, vectors, scores)

        print("| program | CPU time | wall time | peak memory |\n| --- | --- | --- | --- |")
        tool = "agglomerative-cluster"
        for program, command in {"jebena": [jebena, tool], "Kaldi": [f"{args.kaldi_bin}/{tool}"]}.items():
            cost = run(*command, "--threshold=0.5", scores, reco2utt, f"ark,t:{folder}/{program}.labels")
            print(f"| {program} | {cost.columns()} |", flush=True)
        same = (folder / "jebena.labels").read_text() == (folder / "Kaldi.labels").read_text()
        print("The labels are the same." if same else "The labels differ.")


if __name__ == "__main__":
    main()
