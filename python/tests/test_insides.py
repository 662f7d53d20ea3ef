"""What a model tells about itself, what a folder feeds it, and new weights."""

import pickle
import shutil
import subprocess
import sys

import jebena
import numpy as np
import pytest

WAVE = "digits/sample/sample1.wav"


@pytest.mark.parametrize(
    ("path", "family", "info_tool"),
    [("digits/nnet2/final.mdl", "nnet2", "nnet-am-info"), ("digits/chain", "nnet3", "nnet3-am-info")],
)
def test_info_agrees_with_the_info_tool(tool, path, family, info_tool):
    info = jebena.load(path).info
    text = tool(info_tool, f"digits/{path.split('/')[1]}/final.mdl").decode().replace(":", "")
    assert info.family == family
    for line in [f"left-context {info.left_context}", f"right-context {info.right_context}"]:
        assert line in text.splitlines()
    assert all(f"-node name={node} " in text for node in info.nodes)
    assert len(info.nodes) == text.count("-node name=")


def test_info_of_each_kind_of_model():
    chain = jebena.load("digits/chain").info
    assert (chain.input_dim, chain.ivector_dim, chain.output_dim) == (40, 30, 80)
    assert (chain.frame_subsampling_factor, chain.sample_rate, chain.ivector_period) == (3, 8000, 10)
    assert "output-xent" in chain.nodes and chain.components["idct"] == "FixedAffineComponent"
    assert chain.phone_names[1] == "SIL" and tuple(chain.phone_names) == chain.phones

    gmm = jebena.load("digits/gmm/final.mdl").info
    assert (gmm.family, gmm.phones, gmm.phone_names, gmm.components) == ("gmm", chain.phones, {}, {})
    lstm = jebena.load("nnet1/lstm.nnet").info
    assert (lstm.family, lstm.recurrent, lstm.phones, lstm.sample_rate) == ("nnet1", True, (), None)
    assert not chain.recurrent


def test_phone_names_come_from_a_zip_file_and_a_pickle(tmp_path):
    wanted = jebena.load("digits/chain").info
    archive = shutil.make_archive(tmp_path / "chain", "zip", "digits/chain")
    folder = shutil.copytree("digits/chain", tmp_path / "copy")
    pickles = [pickle.dumps(jebena.load(path)) for path in (archive, folder)]
    (folder / "graph/phones.txt").write_text("SIL one\n")
    assert [pickle.loads(pickled).info for pickled in pickles] == [wanted, wanted]
    with pytest.warns(UserWarning, match="phones.txt"):
        assert jebena.load(folder).info.phone_names == {}


def test_features_and_ivectors_are_what_score_uses():
    model = jebena.load("digits/chain")
    samples, rate = jebena.read_wave(WAVE)
    features = model.features(samples, rate)
    assert np.array_equal(features, jebena.mfcc(samples, rate, config="digits/chain/conf/mfcc.conf"))
    assert np.array_equal(model(features, model.ivectors(samples / 32768, full_scale=1)), model.score(samples, rate))
    with pytest.raises(ValueError, match="only a model folder"):
        jebena.load("nnet1/dnn.nnet").features(samples)


@pytest.mark.parametrize("kind", ["plp", "spectrogram"])
def test_further_features_are_those_of_their_tools(tool, tmp_path, kind):
    (tmp_path / "wav.scp").write_text(f"u {WAVE}\n")
    tool(
        f"compute-{kind}-feats",
        "--dither=0",
        "--sample-frequency=8000",
        f"scp:{tmp_path}/wav.scp",
        f"ark:{tmp_path}/ark",
    )
    [(_, wanted)] = jebena.read_table(f"ark:{tmp_path}/ark")
    assert np.array_equal(getattr(jebena, kind)(*jebena.read_wave(WAVE), dither=0), wanted)


def test_new_weights_reach_scores_files_and_pickles(tool, tmp_path):
    samples, rate = jebena.read_wave(WAVE)
    model = jebena.load("digits/chain")
    before = model.score(samples, rate)
    bias = model.weights()["output.affine.bias"]
    model.set_weights({"output.affine.bias": bias + 5, "output-xent.affine.bias": np.zeros(80)})
    model.set_weights({"output.affine.bias": bias + 1})
    assert not model.weights()["output-xent.affine.bias"].any()

    model.save(tmp_path / "new.mdl")
    tool("convert", tmp_path / "new.mdl", tmp_path / "new.safetensors")
    for changed in [
        model,
        pickle.loads(pickle.dumps(model)),
        jebena.load("digits/chain", weights=model.weights()),
        jebena.load("digits/chain", weights=tmp_path / "new.safetensors"),
    ]:
        assert np.allclose(changed.score(samples, rate), before + 1, atol=1e-4)


def test_bad_weights_change_nothing():
    model = jebena.load("nnet1/dnn.nnet")
    weights = model.weights()
    first, second = list(weights)[:2]
    for bad, message in [
        ({"nowhere": [1.0]}, "no parameter named nowhere"),
        ({second: weights[second][1:]}, "has the shape"),
        ({second: weights[second] * np.nan}, "NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.set_weights({first: weights[first] + 1, **bad})
    assert np.array_equal(model.weights()[first], weights[first])


def test_only_jebena_torch_needs_pytorch():
    program = "import sys; sys.modules['torch'] = None; import jebena; print(jebena.load); jebena.torch"
    outcome = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert "function load" in outcome.stdout
    assert "jebena.torch needs PyTorch" in outcome.stderr
