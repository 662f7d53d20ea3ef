"""Model folders as people have them."""

import pickle
import shutil
import warnings

import jebena
import numpy as np
import pytest


def test_a_zip_file_loads_and_its_pickle_stands_alone(tmp_path):
    archive = shutil.make_archive(str(tmp_path / "model"), "zip", "digits", "chain")
    pickled = pickle.dumps(jebena.load(archive))
    (tmp_path / "model.zip").unlink()
    samples, rate = jebena.read_wave("digits/sample/sample3.wav")
    wanted = jebena.load("digits/chain").score(samples, rate)
    assert np.array_equal(pickle.loads(pickled).score(samples, rate), wanted)


def test_a_chain_model_warns_unless_its_subsampling_is_given():
    with pytest.warns(UserWarning, match="frame_subsampling_factor"):
        model = jebena.load("digits/chain/final.mdl")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pickle.loads(pickle.dumps(model))
        jebena.load("digits/chain/final.mdl", frame_subsampling_factor=1)
        jebena.load("digits/chain")
        jebena.load("digits/nnet2/final.mdl")
