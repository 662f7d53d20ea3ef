"""Pickles that release 0.1.0 wrote still load."""

import pickle
import shutil
from pathlib import Path

import jebena
import numpy as np

IVECTOR_FILES = ["final.dubm", "final.ie", "final.mat", "global_cmvn.stats", "online_cmvn.conf", "splice.conf"]


def load_released_pickle(name, words, files):
    """Release 0.1.0 pickled a call of `jebena._model.Model`, with the files in a sorted list of pairs."""
    arguments = ((name, words), ("cpu", 1, "f32"), False, sorted(files.items()))
    # In pickle's opcodes: push the class, push the arguments, call, stop.
    return pickle.loads(b"cjebena._model\nModel\n" + pickle.dumps(arguments, 0).removesuffix(b".") + b"R.")


def assert_scores_alike(model, folder):
    samples, rate = jebena.read_wave("digits/sample/sample1.wav")
    wanted = jebena.load(folder, dither=0).score(samples[:4000], rate)
    assert len(wanted) == 16
    assert np.array_equal(model.score(samples[:4000], rate), wanted)


def test_a_model_with_the_files_of_its_options():
    files = {f"gone/{name}": Path("nnet1", name).read_bytes() for name in ["dnn.nnet", "transform.nnet"]}
    words = ["--feature-transform=gone/transform.nnet", "--no-softmax=True"]
    model = load_released_pickle("gone/dnn.nnet", words, files)
    wanted = jebena.load("nnet1/dnn.nnet", feature_transform="nnet1/transform.nnet", no_softmax=True)
    features = np.random.default_rng(0).normal(size=(9, wanted.input_dim))
    assert np.array_equal(model(features), wanted(features))


def test_a_kaldi_online_folder():
    names = ["final.mdl", "conf/online.conf", "conf/mfcc.conf", "conf/ivector_extractor.conf"]
    names += [f"ivector/{name}" for name in IVECTOR_FILES]
    files = {f"gone/{name}": Path("digits/chain", name).read_bytes() for name in names}
    assert_scores_alike(load_released_pickle("gone", ["--dither=0"], files), "digits/chain")


def test_a_vosk_folder(tmp_path):
    folder = shutil.copytree("digits/chain", tmp_path / "vosk")
    (folder / "am").mkdir()
    (folder / "final.mdl").rename(folder / "am/final.mdl")
    (folder / "conf/model.conf").write_text("--frame-subsampling-factor=3\n")
    names = ["am/final.mdl", "conf/model.conf", "conf/mfcc.conf", *(f"ivector/{name}" for name in IVECTOR_FILES)]
    files = {f"gone/{name}": (folder / name).read_bytes() for name in names}
    # A file that was looked for and found, but not read, was recorded as empty.
    files["gone/conf/online.conf"] = b""
    assert_scores_alike(load_released_pickle("gone", ["--dither=0"], files), folder)
