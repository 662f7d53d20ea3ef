"""Feeds features, a chunk at a time, to a file that `jebena convert --streaming` wrote. It needs only ONNX Runtime.

    jebena convert --streaming testdata/digits/chain digits.onnx
    jebena copy-feats ark:testdata/digits/sample/mfcc_hires.ark ark,t:- | python3 examples/stream_onnx.py digits.onnx

It takes the first matrix of the text on standard input, and prints the best pdf of each output as that arrives.
"""

import sys

import numpy as np
import onnxruntime
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CHUNK_FRAMES = 20


class Stream:
    """One utterance on its way through a streaming file."""

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self.session = session
        metadata = session.get_modelmeta().custom_metadata_map
        # It may be replaced between pushes.
        self.ivector = np.zeros(int(metadata["ivector_dim"]), np.float32)

        # An utterance starts with zeros everywhere. The first axis is the batch.
        self.state: dict[str, NDArray[np.generic]] = {"position": np.zeros(1, np.int64)}
        for name, shape in zip(metadata["cache_names"].split(","), metadata["cache_shapes"].split(","), strict=True):
            rows, dim = shape.split("x")
            self.state[name] = np.zeros((1, int(rows), int(dim)), np.float32)

    def push(self, chunk: Floats, *, is_last: bool = False) -> Floats:
        """Takes any number of frames, or samples for a file made with --from-audio. Returns the outputs now ready."""
        chunk_name = self.session.get_inputs()[0].name
        inputs = {chunk_name: chunk[None], "is_last": np.array([is_last]), **self.state}
        if self.ivector.size > 0:
            inputs["ivector"] = self.ivector[None]
        output, *next_state = self.session.run(["output", *(f"next_{name}" for name in self.state)], inputs)
        self.state = dict(zip(self.state, next_state, strict=True))
        scores: Floats = output[0]
        return scores


def main() -> None:
    matrix_text = sys.stdin.read().split("[")[1].split("]")[0]
    features = np.loadtxt(matrix_text.splitlines(), np.float32, ndmin=2)

    stream = Stream(onnxruntime.InferenceSession(sys.argv[1]))
    for start in range(0, len(features), CHUNK_FRAMES):
        end = min(start + CHUNK_FRAMES, len(features))
        scores = stream.push(features[start:end], is_last=end == len(features))
        print(f"after {end} frames:", *scores.argmax(axis=1))


if __name__ == "__main__":
    main()
