"""The exported `tdnnf` workload against the hand-built graph of ort_peer.py, in ONNX Runtime on one thread.

    PYTHONPATH=benches/race python benches/export/tdnnf.py JEBENA

Kaldi's nnet3-init must be on PATH. The two graphs take turns on each utterance, and each keeps its best time for it.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnxruntime
from ort_peer import RNG, one_thread_session, tdnnf
from workloads import WORKLOADS

ROUNDS = 3


def export(jebena: str) -> bytes:
    """Builds the workload's model, and converts it to ONNX."""
    with tempfile.TemporaryDirectory() as folder:
        WORKLOADS["tdnnf"].build(Path(folder))
        options = ["--to=onnx", "--frame-subsampling-factor=3"]
        return subprocess.check_output([jebena, "convert", *options, f"{folder}/model", "-"])


def seconds(session: onnxruntime.InferenceSession, inputs: dict[str, object]) -> float:
    start = time.perf_counter()
    session.run(None, inputs)
    return time.perf_counter() - start


def random_input(*shape: int) -> object:
    return RNG.standard_normal(shape, dtype="f4")


def main() -> None:
    net = tdnnf()
    exported = one_thread_session(export(sys.argv[1]))
    by_hand = one_thread_session(net.model().SerializeToString())
    exported_total = 0.0
    by_hand_total = 0.0
    for frames in net.utterance_lengths():
        exported_inputs = {"features": random_input(1, frames, 40), "ivector": random_input(1, 100)}
        by_hand_inputs = {"x": random_input(frames + net.context, net.dim)}
        exported_times = []
        by_hand_times = []
        for _ in range(ROUNDS):
            exported_times.append(seconds(exported, exported_inputs))
            by_hand_times.append(seconds(by_hand, by_hand_inputs))
        exported_total += min(exported_times)
        by_hand_total += min(by_hand_times)
    ratio = exported_total / by_hand_total
    print(f"exported {exported_total:.2f} s, by hand {by_hand_total:.2f} s, ratio {ratio:.2f}")


if __name__ == "__main__":
    main()
