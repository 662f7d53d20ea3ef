import subprocess
import sysconfig
from pathlib import Path

import pytest

TESTDATA = Path(__file__).parents[2] / "testdata"
COMMAND = Path(sysconfig.get_path("scripts"), "jebena")


@pytest.fixture(autouse=True)
def in_testdata(monkeypatch):
    monkeypatch.chdir(TESTDATA)


@pytest.fixture
def tool():
    """Runs the command that the wheel installs, and returns its standard output."""
    return lambda *words: subprocess.run([COMMAND, *map(str, words)], check=True, capture_output=True).stdout
