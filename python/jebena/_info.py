"""What a model tells about itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class ModelInfo:
    """A model as it runs with the options that it was loaded with. See `Model.info`."""

    family: Literal["nnet1", "nnet2", "nnet3", "gmm"]
    input_dim: int
    ivector_dim: int
    """0 if the network has no input for i-vectors."""
    output_dim: int
    left_context: int
    """The frames before its own that an output is made from, apart from any recurrence."""
    right_context: int
    frame_subsampling_factor: int
    """There is an output for every so many frames."""
    recurrent: bool
    nodes: tuple[str, ...]
    """The names that `output_node` may take. Only nnet3 has any."""
    components: dict[str, str]
    """The type of each component, by the name with which those of its weights begin."""
    phones: tuple[int, ...]
    """The numbers of the transition model's phones. A raw network has none."""
    phone_names: dict[int, str]
    """The name of each of those numbers, if this is a folder with a `phones.txt`."""
    sample_rate: int | None
    """The rate of audio that a folder wants."""
    ivector_period: int | None
    """The frames from one i-vector to the next, if this is a folder with an extractor."""
