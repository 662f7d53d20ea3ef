"""Forced alignment."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jebena
import pytest
from praatio import textgrid

DICTIONARY = "digits/lang/lexicon.txt"
TEXTS = {"sample1": "Three one four, one five nine.", "sample2": "two seven zero eight", "sample3": "six zero two"}


def speech(name):
    return *jebena.read_wave(f"digits/sample/{name}.wav"), TEXTS[name]


@pytest.fixture
def model(tmp_path):
    folder = shutil.copytree("digits/gmm", tmp_path / "model")
    shutil.copy("digits/lang/phones.txt", folder)
    return folder


def test_words_come_with_their_phones_in_order(model):
    alignment = jebena.Aligner(model, DICTIONARY, gop=True).align(*speech("sample3"))
    assert [word.text for word in alignment.words] == ["six", "zero", "two"]
    assert " ".join(phone.text for phone in alignment.phones) == "S IH K S Z IH R OW T UW"
    times = [time for phone in alignment.phones for time in (phone.start, phone.end)]
    assert times == sorted(times)
    assert times[-1] <= alignment.duration
    assert all(phone.gop <= 0 for phone in alignment.phones)


def test_a_dictionary_may_be_a_mapping(model):
    aligner = jebena.Aligner(model, {"SIX": "S IH K S", "two": ["T UW", "EY T"]})
    alignment = pickle.loads(pickle.dumps(aligner)).align(*speech("sample3"))
    assert alignment.unknown_words == ("zero",)
    assert [phone.text for phone in alignment.words[2].phones] == ["T", "UW"]
    with pytest.raises(ValueError, match="white space"):
        jebena.Aligner(model, {"six two": "S IH K S"})


def test_floats_and_threads_change_nothing():
    aligner = jebena.Aligner("digits/chain")
    samples, rate, text = speech("sample3")
    with ThreadPoolExecutor(2) as pool:
        scaled = pool.submit(aligner.align, samples / 32768, rate, text, full_scale=1)
        assert aligner.align(samples, rate, text) == scaled.result()


def test_a_failure_raises_or_takes_its_place(model):
    aligner = jebena.Aligner(model, DICTIONARY)
    samples, rate, _ = speech("sample3")
    utterances = [speech("sample2"), (samples, rate, "seven " * 100)]
    with pytest.raises(ValueError, match="index 1: the transcript is too long"):
        aligner.align_speaker(utterances)
    aligned, failed = aligner.align_speaker(utterances, return_exceptions=True)
    assert len(aligned.words) == 4
    assert isinstance(failed, ValueError)


def test_the_command_gives_the_same_and_praatio_reads_it(model, tmp_path, tool):
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for name, text in TEXTS.items():
        shutil.copy(f"digits/sample/{name}.wav", corpus)
        Path(corpus, f"{name}.lab").write_text(text)
    tool("align", f"--dictionary={DICTIONARY}", model, corpus, tmp_path / "out")

    alignments = jebena.Aligner(model, DICTIONARY).align_speaker(map(speech, TEXTS))
    for name, alignment in zip(TEXTS, alignments, strict=True):
        file = tmp_path / "out" / f"{name}.TextGrid"
        assert alignment.render() == file.read_text()
        grid = textgrid.openTextgrid(str(file), includeEmptyIntervals=False, reportingMode="error")
        assert grid.validate(reportingMode="error")
        for tier, wanted in [("words", alignment.words), ("phones", alignment.phones)]:
            entries = grid.getTier(tier).entries
            assert [entry.label for entry in entries] == [one.text for one in wanted]
            assert [entry.end for entry in entries] == pytest.approx([one.end for one in wanted])
