import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def in_testdata(monkeypatch):
    monkeypatch.chdir(ROOT / "testdata")


@pytest.fixture(scope="session")
def kaldi():
    """Runs one of real Kaldi's programs, and returns its standard output."""
    programs = Path(subprocess.check_output([ROOT / "scripts/kaldi-prefix"], text=True).strip(), "bin")

    def run(program, *arguments, **settings):
        outcome = subprocess.run([programs / program, *arguments], capture_output=True, check=False, **settings)
        assert outcome.returncode == 0, outcome.stderr.decode(errors="replace")[-1000:]
        return outcome.stdout

    return run
