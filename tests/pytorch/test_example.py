"""examples/adapt_with_pytorch.py, judged by real Kaldi's decoder."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT.parent / "shared/models/digits"
FOLDER = ROOT / "testdata/digits/chain"
# A fifth of the example's own number, which is enough to pass with room to spare.
STEPS = 60


def word_errors(kaldi, model, test):
    """The errors, and the words that were said."""
    own_speakers = f"ark:awk '{{print $1, $1}}' {test}/text |"
    lattices = kaldi(
        "online2-wav-nnet3-latgen-faster",
        "--config=chain/conf/online.conf",
        *(model, "chain/graph/HCLG.fst", own_speakers, f"scp:{test}/wav.scp", "ark:-"),
        cwd=FOLDER.parent,
    )
    paths = kaldi("lattice-best-path", "ark:-", "ark,t:-", input=lattices).decode()
    words = {number: word for word, number in map(str.split, (FOLDER / "graph/words.txt").read_text().splitlines())}
    heard = [" ".join([key, *map(words.get, numbers)]) for key, *numbers in map(str.split, paths.splitlines())]
    report = kaldi("compute-wer", "--text", f"ark:{test}/text", "ark:-", input="\n".join([*heard, ""]).encode())
    return tuple(map(int, re.search(r"%WER \S+ \[ (\d+) / (\d+),", report.decode()).groups()))


@pytest.mark.skipif(not DIGITS.is_dir(), reason="the test speech is other people's, and there is no ../shared")
def test_the_adapted_model_makes_a_quarter_fewer_errors(kaldi, tmp_path):
    example = [sys.executable, ROOT / "examples/adapt_with_pytorch.py", FOLDER, "test", tmp_path, f"--steps={STEPS}"]
    subprocess.run(example, cwd=DIGITS, check=True)
    before, words = word_errors(kaldi, FOLDER / "final.mdl", tmp_path / "test")
    after, _ = word_errors(kaldi, tmp_path / "model/final.mdl", tmp_path / "test")
    print(f"Kaldi's errors in {words} words: {before} before, {after} after")
    assert before > words / 10, "the speech is too easy to show anything"
    assert after <= 0.75 * before
