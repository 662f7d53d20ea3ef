"""The Python block of docs/pytorch.md, as it is written."""

import re
import runpy
from pathlib import Path

import jebena
import numpy as np

ROOT = Path(__file__).resolve().parents[2]


def test_the_page_trains_and_saves_a_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("testdata").symlink_to(ROOT / "testdata")
    page = (ROOT / "docs/pytorch.md").read_text()
    blocks = re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)
    Path("page.py").write_text("\n".join(blocks))
    assert runpy.run_path("page.py")["scores"].shape == (2, 30, 80)

    original = jebena.load("testdata/digits/chain/final.mdl", frame_subsampling_factor=3).weights()
    saved = jebena.load("digits.mdl", frame_subsampling_factor=3).weights()
    assert not np.array_equal(saved["output.affine.weight"], original["output.affine.weight"])
