"""ONNX Runtime on one thread, on graphs with the layer sizes and utterance lengths of four of the workloads.

It times inference only (no loading, no I/O), with batch-norm already reduced to scale and shift: a best case for that
peer. race.py puts the times into its table. Needs numpy, onnx and onnxruntime.
"""

import random
import tempfile
import time
from collections.abc import Callable, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

RNG = np.random.default_rng(0)
ROUNDS = 3
# As the end of a Slice, any number past the last row means all the rest.
PAST_THE_END = 1 << 30


class Net:
    """Builds a graph whose input is "x", with one row a frame. Methods take and return the names of values."""

    def __init__(self, dim: int, utterances: int = 24) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.output = "x"
        self.dim = dim
        self.utterances = utterances
        self.subsampling = 1  # input frames for each row of the latest layer
        self.context = 0  # input frames that the layers consume at the two edges

    def constant(self, value: object) -> str:
        name = f"c{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, kind: str, *inputs: str, **attributes: object) -> str:
        """Adds a node. The last one added is the graph's output."""
        self.output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [self.output], **attributes))
        return self.output

    def random(self, *shape: int, scale: float = 1.0) -> str:
        return self.constant((RNG.standard_normal(shape) * scale).astype("f4"))

    def rows(self, value: str, drop_first: int = 0, drop_last: int = 0, step: int = 1) -> str:
        starts = self.constant([drop_first])
        ends = self.constant([-drop_last if drop_last else PAST_THE_END])
        axes = self.constant([0])
        steps = self.constant([step])
        return self.op("Slice", value, starts, ends, axes, steps)

    def subsample(self, value: str, factor: int) -> str:
        self.subsampling *= factor
        return self.rows(value, step=factor)

    def linear(self, value: str, inputs: int, outputs: int, taps: int = 1, gap: int = 1, bias: bool = True) -> str:
        """A layer that reads `taps` rows, which lie `gap` rows apart."""
        span = (taps - 1) * gap
        self.context += span * self.subsampling
        if taps > 1:
            shifted = [self.rows(value, drop_first=tap * gap, drop_last=span - tap * gap) for tap in range(taps)]
            value = self.op("Concat", *shifted, axis=1)
        weights = self.random(inputs * taps, outputs, scale=(inputs * taps) ** -0.5)
        product = self.op("MatMul", value, weights)
        if not bias:
            return product
        return self.op("Add", product, self.random(outputs, scale=0.1))

    def relu_batchnorm(self, value: str, dim: int) -> str:
        rectified = self.op("Relu", value)
        scaled = self.op("Mul", rectified, self.random(dim))
        return self.op("Add", scaled, self.random(dim, scale=0.1))

    def model(self) -> onnx.ModelProto:
        inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["T", self.dim])]
        outputs = [helper.make_tensor_value_info(self.output, onnx.TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "g", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)

    def utterance_lengths(self) -> list[int]:
        """The same numbers of frames as in workloads.py."""
        rng = random.Random(1)
        return [rng.randint(200, 1800) for _ in range(self.utterances)]


def tdnnf(dim: int = 1536, bottleneck: int = 160) -> Net:
    net = Net(dim=220)
    hidden = net.linear("x", 220, dim)
    hidden = net.relu_batchnorm(hidden, dim)
    for layer in range(2, 18):
        # Layer 5 reads one frame, and those above it read frames three apart. So a third of the frames suffice.
        taps = 2
        if layer == 5:
            hidden = net.subsample(hidden, 3)
            taps = 1
        narrow = net.linear(hidden, dim, bottleneck, taps, bias=False)
        wide = net.linear(narrow, bottleneck, dim, taps)
        if taps > 1:
            hidden = net.rows(hidden, drop_first=1, drop_last=1)
        bypass = net.op("Mul", hidden, net.constant(np.float32(0.66)))
        hidden = net.op("Add", net.relu_batchnorm(wide, dim), bypass)
    hidden = net.linear(hidden, dim, 256, bias=False)
    hidden = net.linear(hidden, 256, dim)
    hidden = net.relu_batchnorm(hidden, dim)
    hidden = net.linear(hidden, dim, 256)
    net.linear(hidden, 256, 6024)
    return net


def dnn() -> Net:
    net = Net(dim=40, utterances=8)
    hidden = net.op("Sigmoid", net.linear("x", 40, 2048, taps=11))
    for _ in range(5):
        hidden = net.op("Sigmoid", net.linear(hidden, 2048, 2048))
    net.op("LogSoftmax", net.linear(hidden, 2048, 3370), axis=1)
    return net


def xvector() -> Net:
    net = Net(dim=30)
    hidden = net.relu_batchnorm(net.linear("x", 30, 512, taps=5), 512)
    hidden = net.relu_batchnorm(net.linear(hidden, 512, 512, taps=3, gap=2), 512)
    hidden = net.relu_batchnorm(net.linear(hidden, 512, 512, taps=3, gap=3), 512)
    hidden = net.relu_batchnorm(net.linear(hidden, 512, 512), 512)
    hidden = net.relu_batchnorm(net.linear(hidden, 512, 1500), 1500)
    squares = net.op("Mul", hidden, hidden)
    mean = net.op("ReduceMean", hidden, axes=[0])
    mean_square = net.op("ReduceMean", squares, axes=[0])
    net.op("Concat", mean, mean_square, axis=1)
    return net


def pnorm() -> Net:
    net = Net(dim=360)
    hidden = "x"
    for inputs in (360, 400, 400, 400):
        groups = net.op("Reshape", net.linear(hidden, inputs, 2000), net.constant([-1, 400, 5]))
        norms = net.op("ReduceL2", groups, axes=[2], keepdims=0)
        hidden = net.op("LpNormalization", norms, axis=1)
    mixtures = net.op("Softmax", net.linear(hidden, 400, 12000), axis=1)
    groups = net.op("Reshape", mixtures, net.constant([-1, 4000, 3]))
    posteriors = net.op("ReduceSum", groups, net.constant([2]), keepdims=0)
    net.op("Log", posteriors)
    return net


def one_thread_session(model: str | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def best_seconds(model_path: str, features: Sequence[object]) -> float:
    """The best time to score all the utterances."""
    session = one_thread_session(model_path)
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        for utterance in features:
            session.run(None, {"x": utterance})
        times.append(time.perf_counter() - start)
    return min(times)


BUILDERS: dict[str, Callable[[], Net]] = {"dnn": dnn, "pnorm": pnorm, "tdnnf": tdnnf, "xvector": xvector}


def measure(workload: str) -> dict[str, float]:
    """The seconds that a workload takes, by precision. It is empty for one that has no graph here."""
    if workload not in BUILDERS:
        return {}
    net = BUILDERS[workload]()
    features = [RNG.standard_normal((frames + net.context, net.dim), dtype="f4") for frames in net.utterance_lengths()]
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(net.model(), f"{folder}/f32")
        quantize_dynamic(f"{folder}/f32", f"{folder}/int8", weight_type=QuantType.QInt8)
        return {precision: best_seconds(f"{folder}/{precision}", features) for precision in ("f32", "int8")}
