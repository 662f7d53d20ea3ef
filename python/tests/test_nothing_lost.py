"""Tables that are opened in the wrong order, in a forked child, or while Ctrl-C is pressed."""

import os
import signal
import subprocess
import sys
import threading

import jebena
import numpy as np
import pytest
from conftest import COMMAND

# Larger than a writer's buffer, so that writing it reaches the disk at once.
LARGE = np.ones((1000, 40), "f4")


def keys(rspecifier):
    return [key for key, _ in jebena.read_table(rspecifier)]


@pytest.fixture
def pair(tmp_path):
    """The wspecifier of an archive and a script file, which hold the keys a and b."""
    wspecifier = f"ark,scp:{tmp_path}/ark,{tmp_path}/scp"
    with jebena.write_table(wspecifier) as writer:
        writer["a"] = LARGE
        writer["b"] = LARGE
    return wspecifier


@pytest.mark.parametrize("open_reader", [jebena.read_table, jebena.open_table])
@pytest.mark.parametrize("form", ["ark", "scp"])
@pytest.mark.parametrize("writes_first", [False, True])
@pytest.mark.parametrize("writes_script", [False, True])
def test_a_table_survives_a_writer_that_was_opened_first(
    pair, tmp_path, open_reader, form, writes_first, writes_script
):
    writer = jebena.write_table(pair if writes_script else f"ark:{tmp_path}/ark")
    if writes_first:
        writer["new"] = LARGE
    with pytest.raises(ValueError, match="is being read"):
        open_reader(f"{form}:{tmp_path}/{form}")
    with pytest.raises(ValueError, match="is being read"):
        writer.close()
    assert keys(f"ark:{tmp_path}/ark") == keys(f"scp:{tmp_path}/scp") == ["a", "b"]
    assert sorted(os.listdir(tmp_path)) == ["ark", "scp"]


def test_a_table_can_be_rewritten_once_it_has_been_read(pair, tmp_path):
    entries = jebena.read_table(f"scp:{tmp_path}/scp")
    with pytest.raises(ValueError, match="is being read"):
        jebena.write_matrix(tmp_path / "ark", LARGE)
    arrays = dict(entries)
    with jebena.write_table(pair) as writer:
        writer["c"] = arrays["a"]
    assert keys(f"scp:{tmp_path}/scp") == ["c"]
    jebena.write_table(pair).close()
    assert keys(f"ark:{tmp_path}/ark") == []


def test_flushed_entries_can_be_read_back(pair, tmp_path):
    with jebena.write_table(f"f,{pair}") as writer:
        writer["c"] = LARGE
        assert keys(f"scp:{tmp_path}/scp") == ["c"]
        writer["d"] = LARGE
        with pytest.raises(ValueError, match="already being written"):
            jebena.write_table(f"ark:{tmp_path}/ark")
    assert keys(f"scp:{tmp_path}/scp") == ["c", "d"]


FORK_WHILE_READING = """
import os, signal, sys, threading, time, jebena
table = jebena.open_table(sys.argv[1])
def read():
    while True:
        table["a"]
        jebena.open_table(sys.argv[1])
threading.Thread(target=read, daemon=True).start()
for _ in range(30):
    time.sleep(0.01)
    if (child := os.fork()) == 0:
        signal.alarm(20)
        os._exit(0 if table["b"].shape == jebena.open_table(sys.argv[1])["b"].shape else 1)
    if os.waitpid(child, 0)[1]:
        os._exit(1)
os._exit(0)
"""


@pytest.mark.usefixtures("pair")
@pytest.mark.parametrize("form", ["ark", "scp"])
def test_a_table_works_in_a_child_forked_while_another_thread_reads(tmp_path, form):
    subprocess.run([sys.executable, "-c", FORK_WHILE_READING, f"{form}:{tmp_path}/{form}"], check=True)


def press_ctrl_c_soon():
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()


@pytest.mark.parametrize(
    "open_fifo",
    [
        lambda path: jebena.read_table(f"ark:{path}"),
        lambda path: jebena.write_table(f"ark:{path}"),
        jebena.read_matrix,
        lambda path: jebena.write_matrix(path, LARGE),
    ],
)
def test_ctrl_c_ends_a_wait_for_the_other_end_of_a_fifo(tmp_path, open_fifo):
    os.mkfifo(tmp_path / "fifo")
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        open_fifo(tmp_path / "fifo")


def test_ctrl_c_ends_a_write_to_a_full_fifo(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    idle_reader = os.open(tmp_path / "fifo", os.O_RDWR)
    press_ctrl_c_soon()
    with pytest.raises(KeyboardInterrupt):
        jebena.write_matrix(tmp_path / "fifo", np.tile(LARGE, 20))
    os.close(idle_reader)


def test_the_command_keeps_diagnostics_out_of_its_output_when_standard_error_is_closed(tmp_path):
    jebena.write_matrix(tmp_path / "matrix", LARGE)
    (tmp_path / "scp").write_text("a matrix\nb absent\nc matrix\n")
    line = '"$0" feat-to-len scp,p:- ark,t:lengths < scp 2>&-'
    subprocess.run(["sh", "-c", line, COMMAND], cwd=tmp_path, check=True)
    assert (tmp_path / "lengths").read_text().split() == ["a", "1000", "c", "1000"]
