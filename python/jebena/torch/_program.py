"""Runs the ONNX exporter's graph with PyTorch.

The native half lowers a model as it does for ONNX, but makes the model's weights inputs of the graph. So nothing here
knows a component, or how frames are padded and spliced, and autograd gives the gradients.

Floats take the type and the device of the features. Integers and masks, which follow from the shape of the batch, stay
on the CPU, so that a GPU is never waited for to learn a size.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ._operators import OPERATORS, Element, cast

_NUMPY_TYPES = {Element.FLOAT: np.float32, Element.INT64: np.int64, Element.BOOL: np.bool_}


@dataclass(frozen=True)
class _Operator:
    op_type: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, list[int]]
    body: Program | None
    """What a `Scan` runs for each step."""


class Program:
    """An ONNX graph, or the body of a `Scan`. `fields` is the native half's dictionary of it."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._inputs: list[str] = fields["inputs"]
        self._outputs: list[str] = fields["outputs"]
        self._parameters: dict[str, str] = fields["parameters"]
        self._constants = {constant["name"]: _constant(constant) for constant in fields["constants"]}
        self._operators = []
        for operator in fields["operators"]:
            body = operator["body"] and Program(operator["body"])
            self._operators.append(_Operator(**{**operator, "body": body}))
        self._last_reads = self._find_last_reads()

    def _find_last_reads(self) -> list[list[str]]:
        """For each operator, the values that nothing needs after it. Without autograd, those are then freed."""
        needed = set(self._outputs)
        last_reads = []
        for operator in reversed(self._operators):
            reads = set(operator.inputs)
            if operator.body:
                reads.update(name for inner in operator.body._operators for name in inner.inputs)
            last_reads.append(list(reads - needed))
            needed |= reads
        return last_reads[::-1]

    def run(self, inputs: Mapping[str, Tensor], weights: Mapping[str, Tensor]) -> Tensor:
        """The value named `output`."""
        features = inputs["features"]
        values = dict(inputs)
        for name, constant in self._constants.items():
            values[name] = constant.to(features) if constant.is_floating_point() else constant
        for name, weight in self._parameters.items():
            values[name] = weights[weight]

        for operator, last_reads in zip(self._operators, self._last_reads, strict=True):
            _apply(operator, values, features)
            for name in last_reads:
                values.pop(name, None)
        return values["output"]

    def step(self, inputs: Sequence[Tensor], values: dict[str, Tensor], features: Tensor) -> list[Tensor]:
        """Runs a body once. `values` are those of the graph around it, and the body adds its own."""
        values.update(zip(self._inputs, inputs, strict=True))
        for operator in self._operators:
            _apply(operator, values, features)
        return [values[name] for name in self._outputs]


def _constant(fields: dict[str, Any]) -> Tensor:
    array: NDArray[Any] = np.frombuffer(fields["bytes"], _NUMPY_TYPES[fields["element"]])
    return torch.from_numpy(array.reshape(fields["shape"]).copy())


def _apply(operator: _Operator, values: dict[str, Tensor], features: Tensor) -> None:
    """Adds the operator's outputs to `values`."""
    inputs = [values[name] for name in operator.inputs]
    if operator.body:
        results = _scan(operator.body, operator.attributes, inputs, dict(values), features)
    elif operator.op_type == "Cast":
        results = [cast(inputs[0], operator.attributes["to"][0], features)]
    else:
        settings = {name: value for name, [value] in operator.attributes.items()}
        results = [OPERATORS[operator.op_type](*inputs, **settings)]
    values.update(zip(operator.outputs, results, strict=True))


def _scan(
    body: Program, attributes: dict[str, list[int]], inputs: list[Tensor], values: dict[str, Tensor], features: Tensor
) -> list[Tensor]:
    """A recurrence: the last states, and then each scanned output at all times.

    The exporter gives all scanned inputs and outputs one axis and one direction.
    """
    state_count = len(inputs) - attributes["num_scan_inputs"][0]
    axis = attributes["scan_input_axes"][0]
    order = -1 if attributes["scan_input_directions"][0] else 1

    # The masks too go to the device, once and not at each step.
    inputs = [tensor.to(features.device) for tensor in inputs]
    states = inputs[:state_count]
    # Taking one row at each step would make the backward pass quadratic in the length.
    steps = list(zip(*(tensor.unbind(axis) for tensor in inputs[state_count:]), strict=True))
    rows_by_step = []
    for rows in steps[::order]:
        outputs = body.step([*states, *rows], values, features)
        states = outputs[:state_count]
        rows_by_step.append(outputs[state_count:])
    return [*states, *(torch.stack(rows, axis) for rows in zip(*rows_by_step[::order], strict=True))]
