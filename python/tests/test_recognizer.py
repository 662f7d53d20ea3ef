import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import jebena
import numpy as np
import pytest

SHORT_TEXT = "six zero two"


@pytest.fixture
def model():
    return jebena.RecognizerModel("digits/chain", num_threads=1)


@pytest.fixture
def speech():
    samples, _ = jebena.read_wave("digits/sample/sample3.wav")
    return samples


def pause(seconds):
    """Zeros, as in the recordings' own pauses. The digit model hears words in white noise, however faint."""
    return np.zeros(int(8000 * seconds), np.float32)


def recognize(recognizer, samples):
    recognizer.push(samples)
    return recognizer.finish()


def test_pushed_audio_gives_timed_words(model, speech):
    recognizer = jebena.Recognizer(model, max_alternatives=3)
    assert recognizer.result() is None
    assert not recognizer.push(speech)
    assert recognizer.partial_text().startswith("six zero")
    assert recognizer.partial_words()[0].text == "six"

    result = recognizer.finish()
    assert result.text == result.alternatives[0].text == SHORT_TEXT
    assert all(result.start <= word.start < word.end <= result.end for word in result.words)
    assert all(0.5 < word.confidence <= 1 for word in result.words)
    assert result.speaker is None
    assert pickle.loads(pickle.dumps(result)) == result


def test_bytes_and_scaled_floats_give_the_same_result(model, speech):
    wanted = recognize(jebena.Recognizer(model), speech)
    assert recognize(jebena.Recognizer(model, full_scale=1), speech / 32768) == wanted

    recognizer = jebena.Recognizer(model)
    pcm = speech.astype("<i2").tobytes()
    for start in range(0, len(pcm), 999):
        recognizer.push(pcm[start : start + 999])
    assert recognizer.finish() == wanted


def test_a_pause_is_an_endpoint_unless_a_longer_one_is_asked_for(model, speech):
    audio = np.concatenate([speech, pause(2.6)])
    recognizer = jebena.Recognizer(model)
    assert recognizer.push(audio)
    recognizer.set_endpoints(final_silence=4)
    assert not recognizer.push(b"")
    recognizer.set_endpoints(final_silence=4, max_length=2)
    assert recognizer.push(b"")
    assert recognizer.result().text == SHORT_TEXT
    with pytest.raises(ValueError, match="0 or more seconds"):
        recognizer.set_endpoints(max_length=float("nan"))


def test_a_recording_is_cut_at_its_pauses(speech):
    recognizer = jebena.Recognizer("digits/chain")
    first, second = recognizer.transcribe(np.concatenate([speech, pause(2.6), speech]))
    assert first.text == second.text == SHORT_TEXT
    assert second.words[0].start - first.words[0].start == pytest.approx(len(speech) / 8000 + 2.6, abs=0.1)


def test_threads_share_a_model_and_a_pickle_opens_it_again(model, speech):
    models = [model, model, pickle.loads(pickle.dumps(model))]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda each: recognize(jebena.Recognizer(each), speech), models))
    assert results[0].text == SHORT_TEXT
    assert results[1:] == results[:-1]


def test_a_grammar_needs_a_look_ahead_graph(model, speech):
    assert "six" in model
    assert "sixty" not in model
    assert not model.takes_grammars
    with pytest.raises(ValueError, match="takes no grammar"):
        jebena.Recognizer(model, grammar=["six"])

    look_ahead = jebena.RecognizerModel("digits/chain", graph="digits/look-ahead")
    with pytest.warns(UserWarning, match="'eleventy'"):
        recognizer = jebena.Recognizer(look_ahead, grammar=["six zero too", "eleventy"])
    assert recognize(recognizer, speech).text == "six zero too"
    with pytest.raises(TypeError, match="list of phrases"):
        recognizer.set_grammar("six zero")


def test_a_speaker_model_gives_vectors(model, speech):
    speaker_model = jebena.SpeakerModel("speaker")
    vector = recognize(jebena.Recognizer(model, speaker_model=speaker_model), speech).speaker
    assert np.linalg.norm(vector) == pytest.approx(speaker_model.dim**0.5, rel=1e-4)
    np.testing.assert_allclose(
        speaker_model.embed(speech / 32768, 8000, full_scale=1), speaker_model.embed(speech, 8000), atol=1e-5
    )


def test_bad_arguments_are_named(model):
    with pytest.raises(ValueError, match="no decoding graph"):
        jebena.RecognizerModel("digits/gmm")
    with pytest.raises(ValueError, match="bean"):
        jebena.RecognizerModel("digits/chain", bean=10)
    with pytest.raises(ValueError, match="allow_upsample"):
        jebena.Recognizer(model, 4000)
    jebena.Recognizer(jebena.RecognizerModel("digits/chain", features={"allow_upsample": True}), 4000)


def test_ctrl_c_ends_a_long_push_and_the_recognizer_goes_on(model, speech):
    recognizer = jebena.Recognizer(model)
    hours = np.tile(speech, 2000)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            recognizer.push(hours)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert recognize(recognizer, speech).text == SHORT_TEXT
