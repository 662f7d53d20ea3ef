import multiprocessing
import os
import pickle
import signal
import subprocess
import threading

import jebena
import numpy as np
import pytest
from conftest import COMMAND

ARRAYS = {
    "matrix": np.arange(6, dtype="f4").reshape(2, 3),
    "row": np.ones((1, 4), "f4"),
    "double": np.asfortranarray(np.arange(6.0).reshape(3, 2)),
    "vector": np.arange(8, dtype="f4")[::2],
    "alignment": np.array([3, 1, 2], "i4"),
    "k\udce9y-ü": np.zeros((0, 0), "f4"),
}


@pytest.mark.parametrize("encoding", ["b", "t"])
def test_a_table_keeps_its_arrays(tmp_path, encoding):
    with jebena.write_table(f"ark,scp,{encoding}:{tmp_path}/ark,{tmp_path}/scp") as writer:
        for key, array in ARRAYS.items():
            writer[key] = array
    for specifier in (f"ark:{tmp_path}/ark", f"scp:{tmp_path}/scp"):
        assert [key for key, _ in jebena.read_table(specifier)] == list(ARRAYS)
        with jebena.open_table(specifier) as table:
            assert "absent" not in table and list(table) == sorted(ARRAYS)
            for got in (dict(jebena.read_table(specifier)), table, pickle.loads(pickle.dumps(table))):
                for key, array in ARRAYS.items():
                    assert np.array_equal(got[key], array)
                    assert got[key].dtype == array.dtype or (encoding, key) == ("t", "double")


def test_compression_is_the_tools(tool, tmp_path):
    with jebena.write_table(f"ark:{tmp_path}/ark", compress=True) as writer:
        for key, array in jebena.read_table("ark:nnet1/feats.ark"):
            writer.write(key, array)
    assert (tmp_path / "ark").read_bytes() == tool("copy-feats", "--compress", "ark:nnet1/feats.ark", "ark:-")


def test_a_single_matrix(tmp_path):
    jebena.write_matrix(tmp_path / "mat", ARRAYS["matrix"], binary=False)
    assert np.array_equal(jebena.read_matrix(f"{tmp_path}/mat[1:1,0:1]"), [[3, 4]])


def test_no_command_runs_by_surprise(tmp_path):
    command = f"touch {tmp_path}/ran; cat nnet1/lda.mat |"
    (tmp_path / "scp").write_text(f"key {command}\n")
    (tmp_path / "targets").write_text(f"key | touch {tmp_path}/ran\n")
    for action in [
        lambda: list(jebena.read_table(f"scp:{tmp_path}/scp")),
        lambda: list(jebena.read_table(f"scp,p:{tmp_path}/scp")),
        lambda: jebena.open_table(f"scp,p:{tmp_path}/scp")["key"],
        lambda: jebena.read_table(f"ark:{command}"),
        lambda: jebena.read_matrix(command),
        lambda: jebena.read_wave(command),
        lambda: jebena.mfcc(np.zeros(999), config=command),
        lambda: jebena.load("nnet1/dnn.nnet", feature_transform=command),
        lambda: jebena.write_table(f"ark:| touch {tmp_path}/ran"),
        lambda: jebena.write_table(f"scp:{tmp_path}/targets").write("key", [1.0]),
    ]:
        with pytest.raises(PermissionError, match="allow_pipes"):
            action()
    assert not (tmp_path / "ran").exists()
    assert [key for key, _ in jebena.read_table(f"scp:{tmp_path}/scp", allow_pipes=True)] == ["key"]
    assert (tmp_path / "ran").exists()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_share_an_open_table(tmp_path):
    with jebena.write_table(f"ark,scp:{tmp_path}/ark,{tmp_path}/scp") as writer:
        for index in range(200):
            writer[str(index)] = np.full((300, 40), index, "f4")
    table = jebena.open_table(f"scp:{tmp_path}/scp")

    def read_all():
        assert all((table[str(index % 200)] == index % 200).all() for index in range(2000))

    read_all()
    workers = [multiprocessing.get_context("fork").Process(target=read_all) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
        assert worker.exitcode == 0


def test_ctrl_c_ends_a_wait_for_input(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    silent = os.open(tmp_path / "fifo", os.O_RDWR)
    threading.Timer(0.3, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        list(jebena.read_table(f"ark:{tmp_path}/fifo"))
    os.close(silent)


def test_links_lead_to_the_wheels_command(tool, tmp_path):
    tool("link", tmp_path)
    assert (tmp_path / "feat-to-dim").resolve() == COMMAND.resolve()
    assert subprocess.check_output([tmp_path / "feat-to-dim", "ark:nnet3/feats10.ark", "-"]) == b"10\n"
    assert subprocess.run([tmp_path / "feat-to-dim", "ark:absent", "-"], check=False).returncode == 255
