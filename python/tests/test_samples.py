"""The scale, type and rate of samples, the warnings about them, and Ctrl-C in a stream."""

import os
import signal
import struct
import threading
import wave

import jebena
import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture
def folder():
    return jebena.load("digits/chain", num_threads=1)


@pytest.fixture
def pcm():
    samples, _ = jebena.read_wave("digits/sample/sample1.wav")
    return samples[:6000].astype(np.int16)


def streamed(stream, values, piece_len):
    scores = [stream.push(values[at : at + piece_len]) for at in range(0, len(values), piece_len)]
    return np.concatenate([*scores, stream.finish()])


@pytest.mark.parametrize("full_scale", [1, 2**23, 2**31])
def test_a_stated_scale_gives_the_same_results(folder, pcm, full_scale):
    scaled = pcm / 32768 * full_scale
    assert np.array_equal(jebena.mfcc(scaled, 8000, full_scale=full_scale), jebena.mfcc(pcm, 8000))
    assert np.array_equal(folder.score(scaled, 8000, full_scale=full_scale), folder.score(pcm, 8000))
    wanted = streamed(folder.stream(), pcm, 6000)
    assert np.array_equal(streamed(folder.stream(full_scale=full_scale), scaled, 800), wanted)


@pytest.mark.parametrize("peak", [0.1, 1.02, 2**30])
def test_a_wrong_scale_warns_once_at_the_callers_line(folder, pcm, peak):
    samples = pcm / np.abs(pcm).max() * peak
    for call in (
        lambda: jebena.fbank(samples, 8000),
        lambda: folder.score(samples, 8000),
        lambda: streamed(folder.stream(), samples, 800),
    ):
        with pytest.warns(UserWarning, match="full_scale") as caught:
            call()
        assert [warning.filename for warning in caught] == [__file__]


def test_quiet_and_silent_audio_does_not_warn(pcm):
    for samples in (0 * pcm, np.sign(pcm), np.sign(pcm) / 256, pcm / 100):
        assert len(jebena.mfcc(samples, 8000)) == 73


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_bytes_are_16_bit_pcm_however_they_are_cut(folder, pcm, kind):
    data = kind(pcm.astype("<i2").tobytes())
    assert np.array_equal(jebena.mfcc(data, 8000), jebena.mfcc(pcm, 8000))
    assert np.array_equal(streamed(folder.stream(), data, 999), streamed(folder.stream(), pcm, 6000))


def test_what_cannot_be_pcm_is_named(folder, pcm):
    with pytest.raises(ValueError, match="even number"):
        jebena.mfcc(b"odd")
    with pytest.raises(ValueError, match="full_scale"):
        jebena.mfcc(b"even", full_scale=1)
    with pytest.warns(UserWarning, match="middle of a 16-bit sample"):
        streamed(folder.stream(), b"odd", 1)
    with pytest.warns(UserWarning, match="read_wave"):
        jebena.mfcc(b"RIFF")
    with pytest.warns(UserWarning, match="uint8"):
        jebena.mfcc(pcm.view(np.uint8))


def test_read_wave_says_when_it_leaves_a_channel_out(tmp_path):
    path = tmp_path / "stereo.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(struct.pack("<4h", 1, 2, 3, 4))
    with pytest.warns(UserWarning, match="2 channels"):
        assert list(jebena.read_wave(path)[0]) == [1, 3]
    assert [list(jebena.read_wave(path, channel=channel)[0]) for channel in (0, 1)] == [[1, 3], [2, 4]]


def test_sample_frequency_alone_is_the_rate_of_the_samples(pcm):
    wanted = jebena.fbank(pcm, 8000)
    assert np.array_equal(jebena.fbank(pcm, sample_frequency=8000), wanted)
    with pytest.warns(UserWarning, match="sample_rate"):
        assert np.array_equal(jebena.fbank(pcm, sample_frequency=8000, allow_downsample=True), wanted)
    assert len(jebena.fbank(pcm, 16000, sample_frequency=8000, allow_downsample=True)) == 36


def test_the_librarys_warnings_spell_options_as_python_does(pcm):
    with pytest.raises(UserWarning, match="`num_mel_bins`=200"):
        jebena.fbank(pcm, 8000, num_mel_bins=200)


@pytest.mark.parametrize("takes_audio", [True, False])
def test_ctrl_c_ends_a_long_push_and_closes_the_stream(folder, pcm, takes_audio):
    if takes_audio:
        stream, values = folder.stream(), np.tile(pcm, 5000)
    else:
        stream, values = folder.stream_features(), np.ones((500_000, folder.input_dim), np.float32)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        stream.push(values)
    with pytest.raises(ValueError, match="interrupted"):
        stream.push(values[:10])
    with pytest.raises(ValueError, match="interrupted"):
        stream.finish()
