import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

TESTDATA = Path(__file__).parents[2] / "testdata"
COMMAND = Path(sysconfig.get_path("scripts"), "jebena")


@pytest.fixture(autouse=True)
def in_testdata(monkeypatch):
    monkeypatch.chdir(TESTDATA)


@pytest.fixture(autouse=True)
def ctrl_c_raises():
    """A job in the background inherits an order to ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def tool():
    """Runs the command that the wheel installs, and returns its standard output."""
    return lambda *words: subprocess.run([COMMAND, *map(str, words)], check=True, capture_output=True).stdout
