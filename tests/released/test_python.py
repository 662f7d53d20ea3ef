"""A frozen client of the Python package of release 0.1.0. If a change breaks it, mend the change and not this file."""

import inspect
import operator
import pickle
from collections.abc import Mapping
from pathlib import Path

import jebena
import numpy as np
import pytest

TESTDATA = Path(__file__).resolve().parents[2] / "testdata"

# Each public callable, with a lambda that has its released parameters and defaults.
SIGNATURES = {
    "load": lambda path, *, output_node=None, precision="f32", device="cpu", num_threads=0, allow_pipes=False, **o: 0,
    "read_wave": lambda name, *, channel=0, allow_pipes=False: 0,
    "mfcc": lambda samples, sample_rate=16000, **options: 0,
    "fbank": lambda samples, sample_rate=16000, **options: 0,
    "read_table": lambda rspecifier, *, allow_pipes=False: 0,
    "open_table": lambda rspecifier, *, allow_pipes=False: 0,
    "write_table": lambda wspecifier, *, compress=False, allow_pipes=False: 0,
    "read_matrix": lambda name, *, allow_pipes=False: 0,
    "write_matrix": lambda name, array, *, binary=True, allow_pipes=False: 0,
    "Model.__call__": lambda self, features, ivector=None, *, ivector_period=10: 0,
    "Model.score": lambda self, samples, sample_rate: 0,
    "Model.stream": lambda self, sample_rate=None: 0,
    "Model.stream_features": lambda self, ivector=None: 0,
    "Model.weights": lambda self: 0,
    "Model.save": lambda self, path, *, binary=True, allow_pipes=False: 0,
    "Model.to_onnx": lambda self, path, *, allow_pipes=False: 0,
    "AudioStream.push": lambda self, samples: 0,
    "AudioStream.finish": lambda self: 0,
    "FrameStream.set_ivector": lambda self, ivector: 0,
    "FrameStream.push": lambda self, features: 0,
    "FrameStream.finish": lambda self: 0,
    "Table": lambda rspecifier, allow_pipes=False: 0,
    "Table.close": lambda self: 0,
    "TableWriter": lambda wspecifier, compress=False, allow_pipes=False: 0,
    "TableWriter.write": lambda self, key, array: 0,
    "TableWriter.close": lambda self: 0,
}

NNET1_PRIORS = {"class_frame_counts": TESTDATA / "nnet1/counts-zero.txt", "prior_scale": 0.5, "prior_floor": 1e-8}
# Every keyword that `load` takes beyond its named ones, with a model that it applies to.
LOAD_OPTIONS = [
    ("nnet1/dnn.nnet", {"feature_transform": TESTDATA / "nnet1/transform.nnet", "no_softmax": True, **NNET1_PRIORS}),
    ("nnet1/dnn.nnet", {"apply_log": True}),
    ("nnet2/am.mdl", {"divide_by_priors": True, "apply_log": True}),
    ("nnet3/blstm.mdl", {"extra_left_context": 4, "extra_right_context": 4, "frames_per_chunk": 21}),
    ("nnet3/tdnnf.mdl", {"frame_subsampling_factor": 3, "acoustic_scale": 0.5, "apply_exp": True, "use_priors": False}),
    ("nnet3/xvector.raw", {"xvector": True, "min_chunk_size": 20}),
    ("digits/chain", {"dither": 0, "allow_upsample": True, "allow_downsample": True, "output_node": "prefinal-l"}),
]

SPECTRUM_OPTIONS = {
    "allow_downsample": True,
    "allow_upsample": True,
    "blackman_coeff": 0.4,
    "debug_mel": False,
    "dither": 0,
    "energy_floor": 1.0,
    "frame_length": 20,
    "frame_shift": 20,
    "high_freq": 3800,
    "htk_compat": True,
    "low_freq": 40,
    "max_feature_vectors": -1,
    "num_mel_bins": 20,
    "preemphasis_coefficient": 0.9,
    "raw_energy": False,
    "remove_dc_offset": False,
    "round_to_power_of_two": False,
    "sample_frequency": 8000,
    "snip_edges": True,
    "subtract_mean": True,
    "use_energy": True,
    "vtln_high": 3000,
    "vtln_low": 200,
    "vtln_warp": 1.1,
    "window_type": "blackman",
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_released_call_still_fits(name):
    assert name.split(".")[0] in jebena.__all__
    released = inspect.signature(SIGNATURES[name]).parameters.values()
    current = inspect.signature(operator.attrgetter(name)(jebena)).parameters
    for position, parameter in enumerate(released):
        if parameter.kind is parameter.VAR_KEYWORD:
            assert any(other.kind is other.VAR_KEYWORD for other in current.values())
            continue
        if parameter.default is not parameter.empty:
            assert current[parameter.name].default == parameter.default
        assert current[parameter.name].kind in (parameter.kind, parameter.POSITIONAL_OR_KEYWORD)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            assert list(current)[position] == parameter.name
    # A parameter that was added since must be optional.
    for added in current.keys() - {parameter.name for parameter in released}:
        parameter = current[added]
        assert parameter.default is not parameter.empty or parameter.kind is parameter.VAR_KEYWORD


@pytest.mark.parametrize(("model", "options"), LOAD_OPTIONS)
def test_load_takes_its_released_options(model, options):
    assert jebena.load(TESTDATA / model, **options).output_dim > 0


def test_features_take_their_released_options():
    samples = np.arange(8000) % 97
    assert jebena.mfcc(samples, 8000, num_ceps=10, cepstral_lifter=11, **SPECTRUM_OPTIONS).shape == (50, 10)
    assert jebena.fbank(samples, 8000, use_log_fbank=False, use_power=False, **SPECTRUM_OPTIONS).shape == (50, 21)
    assert jebena.mfcc(samples, 8000, config=TESTDATA / "digits/chain/conf/mfcc.conf").shape == (98, 40)


def test_a_model_keeps_its_attributes():
    folder = pickle.loads(pickle.dumps(jebena.load(TESTDATA / "digits/chain")))
    assert isinstance(folder, jebena.Model)
    assert (folder.input_dim, folder.ivector_dim, folder.output_dim, folder.sample_rate) == (40, 30, 80, 8000)
    assert isinstance(folder.stream(), jebena.AudioStream)
    assert isinstance(folder.stream_features(), jebena.FrameStream)
    assert jebena.load(TESTDATA / "nnet1/dnn.nnet").sample_rate is None
    assert isinstance(jebena.__version__, str)


def test_tables_keep_their_protocols(tmp_path):
    specifier = f"ark:{tmp_path}/table.ark"
    with jebena.write_table(specifier) as writer:
        assert isinstance(writer, jebena.TableWriter)
        writer["key"] = [1, 2]
    with pickle.loads(pickle.dumps(jebena.open_table(specifier))) as table:
        assert isinstance(table, jebena.Table)
        assert isinstance(table, Mapping)
        assert {key: list(array) for key, array in table.items()} == {"key": [1, 2]}
