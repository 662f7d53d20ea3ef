import multiprocessing
import os
import pickle
import shutil
import signal
import threading
import time

import jebena
import numpy as np
import pytest

SAMPLE = "digits/sample"
CHAIN = "digits/chain/final.mdl"


def table(name):
    return dict(jebena.read_table(f"ark:{name}"))


def chain_inputs(frames=90):
    model = jebena.load(CHAIN, frame_subsampling_factor=3, num_threads=2)
    random = np.random.default_rng(0)
    return model, random.normal(size=(frames, model.input_dim)), random.normal(size=model.ivector_dim)


@pytest.mark.parametrize(
    ("command", "path", "options", "features"),
    [
        ("nnet-forward", "nnet1/lstm.nnet", {}, "nnet1/feats.ark"),
        (
            "nnet-forward",
            "digits/nnet1/final.nnet",
            {
                "feature_transform": "digits/nnet1/final.feature_transform",
                "class_frame_counts": "digits/nnet1/ali_train_pdf.counts",
                "no_softmax": True,
            },
            f"{SAMPLE}/fbank_cmn.ark",
        ),
        ("nnet-am-compute", "nnet2/am.mdl", {}, "nnet2/feats.ark"),
        ("nnet3-compute", "nnet3/sad.raw", {}, "nnet3/feats10.ark"),
        ("gmm-compute-likes", "digits/gmm/final.mdl", {}, f"{SAMPLE}/lda.ark"),
    ],
)
def test_a_call_gives_what_the_tool_does(tool, tmp_path, command, path, options, features):
    words = [f"--{name}={value}" for name, value in options.items()]
    tool(command, *words, path, f"ark:{features}", f"ark:{tmp_path}/out")
    model = jebena.load(path, **options)
    inputs = table(features)
    wanted = table(tmp_path / "out")
    together = model(list(inputs.values()))
    assert len(together) == len(wanted) > 0
    for (key, frames), scores in zip(inputs.items(), together, strict=True):
        assert np.array_equal(scores, wanted[key])
        assert np.array_equal(model(frames), wanted[key])


def test_online_ivectors_are_a_matrix(tool, tmp_path):
    options = f"--online-ivectors=ark:{SAMPLE}/ivector_online.ark", "--online-ivector-period=10"
    tool("nnet3-compute", *options, CHAIN, f"ark:{SAMPLE}/mfcc_hires.ark", f"ark:{tmp_path}/out")
    features = table(f"{SAMPLE}/mfcc_hires.ark")
    ivectors = table(f"{SAMPLE}/ivector_online.ark")
    got = jebena.load(CHAIN)(features["sample1"], ivectors["sample1"])
    assert np.array_equal(got, table(tmp_path / "out")["sample1"])


def test_any_layout_and_type_of_array_is_taken():
    model, features, ivector = chain_inputs()
    wanted = model(features.astype(np.float32), ivector.astype(np.float32))
    for layout in (features, np.asfortranarray(features), np.repeat(features, 2, axis=1)[:, ::2], features.tolist()):
        assert np.array_equal(model(layout, ivector), wanted)
    assert wanted.dtype == np.float32 and wanted.flags.writeable and not wanted.flags.owndata
    assert [len(scores) for scores in model([features[:0], features], [ivector] * 2)] == [0, 30]
    assert model([]) == []


def test_a_folder_scores_audio_whole_and_live(tool, tmp_path):
    tool("score", "--dither=0", "digits/chain", f"{SAMPLE}/sample1.wav", f"ark:{tmp_path}/whole")
    tool("score", "--dither=0", "--stream", "digits/chain", f"{SAMPLE}/sample1.wav", f"ark:{tmp_path}/live")
    model = jebena.load("digits/chain", dither=0)
    samples, rate = jebena.read_wave(f"{SAMPLE}/sample1.wav")
    assert np.array_equal(model.score(samples.astype(np.int16), rate), table(tmp_path / "whole")["sample1"])
    stream = model.stream()
    pieces = [stream.push(piece) for piece in np.array_split(samples, 23)] + [stream.finish()]
    assert np.array_equal(np.concatenate(pieces), table(tmp_path / "live")["sample1"])
    with pytest.raises(ValueError, match="closed"):
        stream.push(samples)
    with pytest.warns(UserWarning, match="32768"):
        model.score(samples / 32768, rate)
    assert "8000 Hz" in repr(model) and f"{model.output_dim} outputs" in repr(model)


def test_features_stream():
    model, features, ivector = chain_inputs()
    stream = model.stream_features(ivector)
    pieces = [stream.push(piece) for piece in np.array_split(features, 13)] + [stream.finish()]
    assert np.array_equal(np.concatenate(pieces), model(features, ivector))


@pytest.mark.parametrize("kind", ["mfcc", "fbank"])
def test_features_are_the_tools(tool, tmp_path, kind):
    (tmp_path / "scp").write_text(f"one {SAMPLE}/sample1.wav\n")
    options = "--sample-frequency=8000", "--dither=0", "--num-mel-bins=20", "--snip-edges=false"
    tool(f"compute-{kind}-feats", *options, f"scp:{tmp_path}/scp", f"ark:{tmp_path}/out")
    got = getattr(jebena, kind)(*jebena.read_wave(f"{SAMPLE}/sample1.wav"), dither=0, num_mel_bins=20, snip_edges=False)
    assert np.array_equal(got, table(tmp_path / "out")["one"])


@pytest.mark.parametrize("path", [CHAIN, "digits/chain"])
def test_ways_out_equal_the_commands(tool, tmp_path, path):
    model = jebena.load(path, **({"frame_subsampling_factor": 3} if path == CHAIN else {}))
    model.save(tmp_path / "final.mdl")
    assert (tmp_path / "final.mdl").read_bytes() == tool("nnet3-am-copy", CHAIN, "-")
    model.to_onnx(tmp_path / "model.onnx")
    options = "--to=onnx", "--frame-subsampling-factor=3", f"--use-priors={path != CHAIN}"
    assert (tmp_path / "model.onnx").read_bytes() == tool("convert", *options, CHAIN, "-")
    stored = tool("convert", "--to=safetensors", CHAIN, "-")
    weights = model.weights()
    assert any(values.ndim == 2 for values in weights.values())
    assert all(name.encode() in stored and values.tobytes() in stored for name, values in weights.items())


def test_a_pickle_needs_no_files(tmp_path):
    folder = shutil.copytree("digits/chain", tmp_path / "moved")
    model = jebena.load(folder)
    audio = jebena.read_wave(f"{SAMPLE}/sample1.wav")
    shutil.rmtree(folder)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.score(*audio), model.score(*audio))
    assert copy.weights().keys() == model.weights().keys()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_use_a_model_whose_threads_have_run():
    model, features, ivector = chain_inputs(3000)
    wanted = model(features, ivector)
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    workers = [context.Process(target=lambda: results.put(model(features, ivector)), daemon=True) for _ in range(2)]
    for worker in workers:
        worker.start()
    assert all(np.array_equal(results.get(timeout=60), wanted) for _ in workers)


def test_another_thread_runs_meanwhile_and_ctrl_c_ends_the_call():
    model = jebena.load("nnet3/tdnn-fast-lstmp.mdl", extra_left_context=60_000, num_threads=1)
    features = np.zeros((1, model.input_dim), "f4")
    ivector = np.zeros(model.ivector_dim, "f4")
    start = time.monotonic()
    model(features, ivector)
    once = time.monotonic() - start
    # Work for minutes. The timer fires only if the call has let go of the interpreter.
    count = int(600 / once)
    start = time.monotonic()
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model([features] * count, [ivector] * count)
    assert time.monotonic() - start < 60


def test_errors_are_ordinary_and_name_the_cause():
    model, features, ivector = chain_inputs()
    for kind, words, action in [
        (FileNotFoundError, "absent.mdl", lambda: jebena.load("absent.mdl")),
        (ValueError, "expected a neural network", lambda: jebena.load("nnet1/feats.ark")),
        (ValueError, "nowhere", lambda: jebena.load(CHAIN, output_node="nowhere")),
        (ValueError, "colour", lambda: jebena.load(CHAIN, colour="red")),
        (ValueError, "f8", lambda: jebena.load(CHAIN, precision="f8")),
        (ValueError, "tpu", lambda: jebena.load(CHAIN, device="tpu")),
        (ValueError, "dimension 3", lambda: model(features[:, :3], ivector)),
        (ValueError, "needs an i-vector", lambda: model(features)),
        (ValueError, "2 dimensions", lambda: model(features[0], ivector)),
        (TypeError, "real numbers", lambda: model(features * 1j, ivector)),
        (ValueError, "folder", lambda: model.score(np.zeros(100), 8000)),
        (PermissionError, "allow_pipes", lambda: jebena.load(f"cat {CHAIN} |")),
    ]:
        with pytest.raises(kind, match=words):
            action()
    assert jebena.load(f"cat {CHAIN} |", allow_pipes=True).weights().keys() == model.weights().keys()
