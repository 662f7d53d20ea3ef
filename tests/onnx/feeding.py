"""Runs utterances of different lengths through each form of ONNX file, in ONNX Runtime.

Each `run_*` function returns a list with the output of each utterance. An utterance is features, or samples for a file
that takes those. `ivectors` has a row for each utterance, and no columns if the model takes none.
"""

import itertools
import sys

import corpus
import numpy as np
import onnx
import onnxruntime

sys.path.append(str(corpus.ROOT / "examples"))
from stream_onnx import Stream


def open_session(model):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def padded_inputs(session, utterances, ivectors):
    """The inputs of a batch. Its padding is NaN, so that reading it shows, and even the longest utterance has some."""
    lengths = np.array([len(utterance) for utterance in utterances])
    padded = np.full((len(utterances), lengths.max() + 1, *utterances[0].shape[1:]), np.nan, "f4")
    for rows, utterance in zip(padded, utterances, strict=True):
        rows[: len(utterance)] = utterance
    inputs = {session.get_inputs()[0].name: padded, "lengths": lengths}
    if ivectors.size > 0:
        inputs["ivector"] = ivectors
    return inputs


def own_rows(output, output_lengths):
    for rows, length in zip(output, output_lengths, strict=True):
        assert not rows[length:].any(), "the rows after an utterance's own are not zeros"
    return [rows[:length] for rows, length in zip(output, output_lengths, strict=True)]


def run_padded(session, utterances, ivectors):
    """For `--lengths`: all utterances are one batch."""
    output, *output_lengths = session.run(None, padded_inputs(session, utterances, ivectors))
    # Embeddings have no lengths.
    return own_rows(output, *output_lengths) if output_lengths else list(output)


def run_streams(session, utterances, ivectors, chunk_sizes):
    """For `--streaming`: the loop of the example, on one utterance after another. Each takes the next chunk size."""
    outputs = []
    for utterance, ivector, size in zip(utterances, ivectors, itertools.cycle(chunk_sizes)):
        stream = Stream(session)
        stream.ivector = ivector
        pieces = [stream.push(utterance[start : start + size]) for start in range(0, len(utterance), size)]
        pieces.append(stream.push(utterance[:0], is_last=True))
        outputs.append(np.concatenate(pieces))
    return outputs


def run_streams_together(session, utterances, ivectors, chunk_sizes):
    """For `--streaming --lengths`: in each call, every open stream takes a chunk of a size drawn from `chunk_sizes`.

    A stream ends with its last frames if they are fewer than that size, and else with an empty chunk.
    """
    rng = np.random.default_rng(2)
    states = [Stream(session).state for _ in utterances]
    names = list(states[0])
    pieces = [[] for _ in utterances]
    open_streams = np.arange(len(utterances))
    while open_streams.size > 0:
        inputs = {name: np.concatenate([states[stream][name] for stream in open_streams]) for name in names}
        sizes = rng.choice(chunk_sizes, open_streams.size)
        places = zip(open_streams, inputs["position"], sizes, strict=True)
        chunks = [utterances[stream][start : start + size] for stream, start, size in places]
        inputs |= padded_inputs(session, chunks, ivectors[open_streams])
        inputs["is_last"] = inputs["lengths"] < sizes

        wanted = ["output", "output_lengths", *(f"next_{name}" for name in names)]
        output, output_lengths, *next_state = session.run(wanted, inputs)
        for row, (stream, rows) in enumerate(zip(open_streams, own_rows(output, output_lengths), strict=True)):
            pieces[stream].append(rows)
            states[stream] = {name: values[row : row + 1] for name, values in zip(names, next_state, strict=True)}
        open_streams = open_streams[~inputs["is_last"]]
    return [np.concatenate(of_stream) for of_stream in pieces]
