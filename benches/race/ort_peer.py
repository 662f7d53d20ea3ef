"""ONNX Runtime on one thread, on graphs with the layer sizes and utterance lengths of four of the workloads.

It times inference only (no loading, no I/O), with batch-norm already reduced to scale and shift: a best case for that
peer. It also prints each workload's arithmetic, to set against peak.c. Needs numpy, onnx and onnxruntime.
"""

import random
import tempfile
import time
from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

RNG = np.random.default_rng(0)


class Net:
    """Builds a graph whose input is "x". Methods take and return the names of values."""

    def __init__(self, dim: int, utterances: int = 24) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.dim, self.utterances, self.multiply_adds, self.subsampling, self.context = dim, utterances, 0.0, 1, 0

    def constant(self, value: object) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind: str, *inputs: str, **attributes: object) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def random(self, *shape: int, scale: float = 1.0) -> str:
        return self.constant((RNG.standard_normal(shape) * scale).astype("f4"))

    def rows(self, x: str, start: int, end: int, step: int = 1) -> str:
        return self.op("Slice", x, *(self.constant([value]) for value in (start, end or 1 << 30, 0, step)))

    def linear(self, x: str, inputs: int, outputs: int, taps: int = 1, gap: int = 1, bias: bool = True) -> str:
        span = (taps - 1) * gap
        self.context += span * self.subsampling
        self.multiply_adds += inputs * outputs * taps / self.subsampling
        if taps > 1:
            x = self.op("Concat", *(self.rows(x, tap * gap, tap * gap - span) for tap in range(taps)), axis=1)
        y = self.op("MatMul", x, self.random(inputs * taps, outputs, scale=(inputs * taps) ** -0.5))
        return self.op("Add", y, self.random(outputs, scale=0.1)) if bias else y

    def relu_batchnorm(self, x: str, dim: int) -> str:
        return self.op("Add", self.op("Mul", self.op("Relu", x), self.random(dim)), self.random(dim, scale=0.1))


def tdnnf(dim: int = 1536, bottleneck: int = 160) -> tuple[Net, str]:
    net = Net(220)
    x = net.relu_batchnorm(net.linear("x", 220, dim), dim)
    for layer in range(2, 18):
        if layer == 5:
            x, net.subsampling = net.rows(x, 0, 0, 3), 3
        taps = 1 if layer == 5 else 2
        y = net.linear(net.linear(x, dim, bottleneck, taps, bias=False), bottleneck, dim, taps)
        bypass = net.op("Mul", x if taps == 1 else net.rows(x, 1, -1), net.constant(np.float32(0.66)))
        x = net.op("Add", net.relu_batchnorm(y, dim), bypass)
    x = net.relu_batchnorm(net.linear(net.linear(x, dim, 256, bias=False), 256, dim), dim)
    return net, net.linear(net.linear(x, dim, 256), 256, 6024)


def dnn() -> tuple[Net, str]:
    net = Net(40, utterances=8)
    x = net.op("Sigmoid", net.linear("x", 40, 2048, 11))
    for _ in range(5):
        x = net.op("Sigmoid", net.linear(x, 2048, 2048))
    return net, net.op("LogSoftmax", net.linear(x, 2048, 3370), axis=1)


def xvector() -> tuple[Net, str]:
    net, x = Net(30), "x"
    for layer in ((30, 512, 5, 1), (512, 512, 3, 2), (512, 512, 3, 3), (512, 512, 1, 1), (512, 1500, 1, 1)):
        x = net.relu_batchnorm(net.linear(x, *layer), layer[1])
    moments = (net.op("ReduceMean", each, axes=[0]) for each in (x, net.op("Mul", x, x)))
    return net, net.op("Concat", *moments, axis=1)


def pnorm() -> tuple[Net, str]:
    net, x = Net(360), "x"
    for inputs in (360, 400, 400, 400):
        x = net.op("Reshape", net.linear(x, inputs, 2000), net.constant([-1, 400, 5]))
        x = net.op("LpNormalization", net.op("ReduceL2", x, axes=[2], keepdims=0), axis=1)
    x = net.op("Reshape", net.op("Softmax", net.linear(x, 400, 12000), axis=1), net.constant([-1, 4000, 3]))
    return net, net.op("Log", net.op("ReduceSum", x, net.constant([2]), keepdims=0))


def measure(build: Callable[[], tuple[Net, str]]) -> str:
    (net, output), seeded = build(), random.Random(1)
    lengths = [seeded.randint(200, 1800) for _ in range(net.utterances)]
    features = [RNG.standard_normal((frames + net.context, net.dim), dtype="f4") for frames in lengths]
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["T", net.dim])]
    outputs = [helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)]
    graph = helper.make_graph(net.nodes, "g", inputs, outputs, net.constants)
    line = f"{build.__name__:8} {sum(lengths)} frames, {2 * net.multiply_adds * sum(lengths) / 1e9:.0f} Gflop"
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), f"{folder}/f32")
        quantize_dynamic(f"{folder}/f32", f"{folder}/int8", weight_type=QuantType.QInt8)
        for precision in ("f32", "int8"):
            options, times = onnxruntime.SessionOptions(), []
            options.intra_op_num_threads = 1
            session = onnxruntime.InferenceSession(f"{folder}/{precision}", options)
            for _ in range(3):
                start = time.perf_counter()
                for utterance in features:
                    session.run(None, {"x": utterance})
                times.append(time.perf_counter() - start)
            line += f"  {precision} {min(times):.2f} s"
    return line


if __name__ == "__main__":
    for workload in (dnn, pnorm, tdnnf, xvector):
        print(measure(workload), flush=True)
