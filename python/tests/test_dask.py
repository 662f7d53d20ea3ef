import importlib.util
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import jebena
import numpy as np
from conftest import TESTDATA
from distributed import Client


def test_nothing_is_lost_or_doubled_when_a_worker_is_killed(tmp_path):
    spec = importlib.util.spec_from_file_location("dask_corpus", TESTDATA.parent / "examples/cluster/dask_corpus.py")
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    waves = [TESTDATA / f"digits/sample/sample{number}.wav" for number in (1, 2, 3)]
    keys = [f"utt{index:04}" for index in range(900)]
    out = tmp_path / "out"
    (tmp_path / "wav.scp").write_text("".join(f"{key} {waves[index % 3]}\n" for index, key in enumerate(keys)))

    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster as client, ThreadPoolExecutor() as background:
        victim = next(iter(client.run(os.getpid).values()))
        job = background.submit(example.score_corpus, client, TESTDATA / "digits/chain", tmp_path / "wav.scp", out)
        while len(list(out.glob("scores.*.ark"))) < 4 and not job.done():
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        assert not (out / "scores.scp").exists(), "the job ended before the kill"
        job.result(timeout=300)

    model = jebena.load("digits/chain")
    wanted = [model.score(*jebena.read_wave(wave)) for wave in waves]
    got = list(jebena.read_table(f"scp:{out}/scores.scp"))
    assert [key for key, _ in got] == keys
    assert all(np.array_equal(scores, wanted[index % 3]) for index, (_, scores) in enumerate(got))
