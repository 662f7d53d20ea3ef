"""The exported `tdnnf` workload against the hand-built graph of ort_peer.py, in ONNX Runtime on one thread.

    PYTHONPATH=benches/race python benches/export/tdnnf.py JEBENA

Kaldi's nnet3-init must be on PATH. The two graphs take turns on each utterance, and each keeps its best time for it.
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
import onnxruntime
from onnx import helper
from ort_peer import RNG, tdnnf
from workloads import WORKLOADS

ROUNDS = 3


def exported(jebena: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        WORKLOADS["tdnnf"].build(Path(folder))
        options = ["--to=onnx", "--frame-subsampling-factor=3"]
        return subprocess.check_output([jebena, "convert", *options, f"{folder}/model", "-"])


def main() -> None:
    (net, output), seeded, options = tdnnf(), random.Random(1), onnxruntime.SessionOptions()
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["T", net.dim])]
    outputs = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
    graph = helper.make_graph(net.nodes, "g", inputs, outputs, net.constants)
    by_hand = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()
    options.intra_op_num_threads = 1
    sessions = [onnxruntime.InferenceSession(model, options) for model in (exported(sys.argv[1]), by_hand)]
    totals = [0.0, 0.0]
    for frames in [seeded.randint(200, 1800) for _ in range(net.utterances)]:
        shapes = [{"features": [1, frames, 40], "ivector": [1, 100]}, {"x": [int(frames + net.context), int(net.dim)]}]
        feeds = [{name: RNG.standard_normal(shape, dtype="f4") for name, shape in each.items()} for each in shapes]
        best = [float("inf")] * 2
        for side in [0, 1] * ROUNDS:
            start = time.perf_counter()
            sessions[side].run(None, feeds[side])
            best[side] = min(best[side], time.perf_counter() - start)
        totals = [total + seconds for total, seconds in zip(totals, best, strict=True)]
    print(f"exported {totals[0]:.2f} s, by hand {totals[1]:.2f} s, ratio {totals[0] / totals[1]:.2f}")


if __name__ == "__main__":
    main()
