"""The keywords of `Model.to_onnx`. tests/onnx checks each form of file on many more models."""

import runpy
from pathlib import Path

import jebena
import numpy as np
import onnxruntime
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/stream_onnx.py"


@pytest.mark.parametrize(
    ("path", "options"),
    [
        ("digits/chain", {}),
        ("digits/gmm/final.mdl", {}),
        ("digits/nnet1/final.nnet", {"feature_transform": "digits/nnet1/final.feature_transform"}),
        ("digits/nnet2/final.mdl", {}),
        ("nnet3/tdnn-fast-lstmp.mdl", {"frame_subsampling_factor": 3}),
    ],
)
def test_each_run_of_a_streaming_file_gives_what_a_push_does(path, options, tmp_path):
    model = jebena.load(path, **options)
    model.to_onnx(tmp_path / "model.onnx", streaming=True)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    start_stream = runpy.run_path(EXAMPLE)["Stream"]
    random = np.random.default_rng(0)
    features = random.standard_normal((70, model.input_dim), "f4")

    for size in (1, 2, 7, 20, 100):
        exported = start_stream(session)
        own = model.stream_features()
        for start in range(0, len(features), size):
            if model.ivector_dim > 0:
                exported.ivector = random.standard_normal(model.ivector_dim, "f4")
                own.set_ivector(exported.ivector)
            chunk = features[start : start + size]
            np.testing.assert_allclose(exported.push(chunk), own.push(chunk), rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(exported.push(features[:0], is_last=True), own.finish(), rtol=1e-4, atol=1e-4)


def test_a_folder_with_the_keywords_gives_the_file_of_the_flags(tool, tmp_path):
    folder = tmp_path / "folder"
    (folder / "conf").mkdir(parents=True)
    (folder / "final.mdl").write_bytes(Path("digits/nnet2/final.mdl").read_bytes())
    (folder / "conf/mfcc.conf").write_bytes(Path("digits/chain/conf/mfcc.conf").read_bytes())
    (folder / "conf/online.conf").write_text("--mfcc-config=conf/mfcc.conf\n")
    model = jebena.load(folder)
    exported = tmp_path / "model.onnx"
    model.to_onnx(exported, lengths=True, from_audio=True)
    assert exported.read_bytes() == tool("convert", "--to=onnx", "--lengths", "--from-audio", folder, "-")

    samples, sample_rate = jebena.read_wave("digits/sample/sample1.wav")
    inputs = {"samples": samples.astype("f4").reshape(1, -1), "lengths": np.array([samples.size])}
    [scores], _ = onnxruntime.InferenceSession(exported).run(None, inputs)
    np.testing.assert_allclose(scores, model.score(samples, sample_rate), rtol=1e-3, atol=1e-3)
