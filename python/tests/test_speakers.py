"""Speakers' scores, and who spoke when."""

import pickle
from pathlib import Path

import jebena
import pytest

FOLDER = Path("digits/speakers")


@pytest.fixture
def model():
    return jebena.SpeakerModel(FOLDER / "recipe")


@pytest.fixture
def call():
    return jebena.read_wave(FOLDER / "call.wav")[0]


def test_the_turns_are_kaldis(model, call):
    lines = (FOLDER / "segments").read_text().splitlines()
    segments = [(float(line.split()[2]), float(line.split()[3])) for line in lines]
    diarization = model.diarize(call, 8000, num_speakers=3, segments=segments)
    assert diarization.rttm("call") == (FOLDER / "kaldi/segments.rttm").read_text()

    found = pickle.loads(pickle.dumps(model)).diarize(call / 32768, 8000, full_scale=1)
    assert found.rttm("call") == (FOLDER / "kaldi/threshold.rttm").read_text()
    last = found.turns[-1]
    assert found.speaker_of(last.end - 0.1, last.end) == last.speaker
    assert f'text = "{last.speaker}"' in found.textgrid()
    assert pickle.loads(pickle.dumps(found)) == found


def test_a_score_is_a_cosine_without_a_plda(model, call):
    assert model.has_plda
    plain = jebena.SpeakerModel("speaker")
    a = plain.embed(call[:24000], 8000)
    b = plain.embed(call[24000:], 8000)
    assert not plain.has_plda
    assert plain.score(a, list(b)) == pytest.approx(a @ b / plain.dim, abs=1e-5)


def test_bad_arguments_are_named(model, call):
    with pytest.raises(ValueError, match="dimension 2"):
        model.score([1, 2], [1, 2])
    with pytest.raises(ValueError, match="period"):
        model.diarize(call, 8000, period=0)
    with pytest.raises(ValueError, match="from 1 to 900 s"):
        model.diarize(call, 8000, segments=[(1, 900)])
    with pytest.raises(ValueError, match="backend"):
        jebena.SpeakerModel(FOLDER / "recipe", backend="absent")
