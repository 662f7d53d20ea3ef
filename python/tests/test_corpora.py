"""Data directories, and tables of alignments, posteriors and lattices, against the tools that read them."""

import pickle

import jebena
import numpy as np
import pytest

GMM = "digits/gmm/final.mdl"
ALIGNMENTS = "ark:digits/sample/gmm.ali"
LATTICES = "ark:digits/words/all.lat"


def lists(table):
    return {key: array.tolist() for key, array in jebena.read_alignments(table)}


@pytest.fixture
def data_dir(tmp_path):
    (tmp_path / "wav.scp").write_text("one digits/sample/sample1.wav\ntwo cat digits/sample/sample2.wav |\n")
    (tmp_path / "segments").write_text("a one 0.25 1.5\nb one 1.5 -1\nc two 0 0.7 0\n")
    (tmp_path / "text").write_text("a three  one\nb\n")
    (tmp_path / "utt2spk").write_text("a anna\nc carl\n")
    return tmp_path


def test_a_data_directory_is_cut_as_by_extract_segments(tool, data_dir):
    data = jebena.read_data_dir(data_dir, allow_pipes=True)
    assert data["a"] == jebena.Utterance("a", "one", "digits/sample/sample1.wav", 0.25, 1.5, None, "anna", "three  one")
    assert [(each.end, each.speaker, each.text) for each in data.values()][1:] == [
        (None, None, ""),
        (0.7, "carl", None),
    ]

    tool("extract-segments", f"scp:{data_dir}/wav.scp", data_dir / "segments", f"ark,scp:{data_dir}/ark,{data_dir}/scp")
    for key, name in map(str.split, (data_dir / "scp").read_text().splitlines()):
        samples, rate = data.read_wave(key)
        assert rate == 8000 and np.array_equal(samples, jebena.read_wave(name)[0])
    assert pickle.loads(pickle.dumps(data)) == data


def test_without_segments_an_utterance_is_a_recording(data_dir):
    (data_dir / "segments").unlink()
    data = jebena.read_data_dir(data_dir)
    assert list(data) == ["one", "two"]
    assert np.array_equal(data.read_wave("one")[0], jebena.read_wave("digits/sample/sample1.wav")[0])
    with pytest.raises(PermissionError, match="allow_pipes"):
        data.read_wave("two")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a three 0 1", "segments.*line 1.*no recording three"),
        ("a one 2 1", "cannot run from 2 to 1"),
        ("a one 1 60", "a: it lies beyond"),
        ("a one 0 1 1", "a: one has no channel 1"),
    ],
)
def test_a_bad_segment_is_named(data_dir, line, message):
    (data_dir / "segments").write_text(line)
    with pytest.raises(ValueError, match=message):
        jebena.read_data_dir(data_dir).read_wave("a")


def test_alignments_give_pdfs_and_phones(tool, tmp_path):
    model = jebena.load(GMM)
    alignments = lists(ALIGNMENTS)
    for convert, command in [(model.pdfs_of, ["ali-to-pdf"]), (model.phones_of, ["ali-to-phones", "--per-frame"])]:
        tool(*command, GMM, ALIGNMENTS, f"ark,t:{tmp_path}/ark")
        assert {key: convert(ids).tolist() for key, ids in alignments.items()} == lists(f"ark:{tmp_path}/ark")
    assert model.pdfs_of([]).shape == (0,)
    with pytest.raises(ValueError, match="no transition-id 0"):
        model.pdfs_of([0])
    with pytest.raises(ValueError, match="no transition model"):
        jebena.load("nnet1/dnn.nnet").pdfs_of([1])


def test_the_aligner_gives_a_transition_id_for_each_row_of_scores():
    model = jebena.load("digits/chain")
    samples, rate = jebena.read_wave("digits/sample/sample1.wav")
    alignment = jebena.Aligner("digits/chain").align(samples, rate, "three one four one five nine")
    assert len(alignment.transition_ids) == len(model.score(samples, rate))
    phones = model.phones_of(alignment.transition_ids)
    for phone in alignment.phones:
        assert model.info.phone_names[phones[round(phone.start / 0.03)]].startswith(phone.text)


@pytest.mark.parametrize("form", ["ark", "ark,t"])
def test_posteriors_are_read(tool, tmp_path, form):
    tool("ali-to-post", ALIGNMENTS, f"{form}:{tmp_path}/ark")
    wanted = {key: [[(id, 1.0)] for id in ids] for key, ids in lists(ALIGNMENTS).items()}
    assert dict(jebena.read_posteriors(f"ark:{tmp_path}/ark")) == wanted


def test_lattices_give_what_the_tools_do(tool, tmp_path):
    scales = ["--acoustic-scale=0.1"]
    tool("lattice-best-path", *scales, LATTICES, f"ark:{tmp_path}/words", f"ark:{tmp_path}/ids")
    tool("lattice-to-post", *scales, LATTICES, f"ark:{tmp_path}/post")
    tool("lattice-prune", *scales, "--beam=2", LATTICES, f"ark:{tmp_path}/pruned")
    posteriors = dict(jebena.read_posteriors(f"ark:{tmp_path}/post"))
    pruned = dict(jebena.read_lattices(f"ark:{tmp_path}/pruned"))
    lattices = dict(jebena.read_lattices(LATTICES))
    assert len(lattices) == 3
    for key, lattice in lattices.items():
        best = lattice.best_path(acoustic_scale=0.1)
        assert best.words == lists(f"ark:{tmp_path}/words")[key]
        assert best.transition_ids == lists(f"ark:{tmp_path}/ids")[key]
        assert lattice.frames() == len(best.transition_ids)
        first, second = lattice.nbest(2, acoustic_scale=0.1)
        assert first.words == best.words != second.words
        assert lattice.posteriors(acoustic_scale=0.1) == posteriors[key]
        assert lattice.prune(2, acoustic_scale=0.1).arcs() == pruned[key].arcs()

    words = jebena.read_symbols("digits/chain/graph/words.txt")
    assert " ".join(map(words.get, lattices["sample1"].best_path().words)) == "three one four one five nine"


def test_a_lattices_arcs(tmp_path):
    (tmp_path / "ark").write_text("u\n0 1 5 1,4,7_8\n1 0.5,2,9\n\nempty\n\n")
    lattices = dict(jebena.read_lattices(f"ark:{tmp_path}/ark"))
    assert lattices["u"].arcs() == [
        jebena.LatticeArc(0, 1, 5, [7, 8], 1, 4),
        jebena.LatticeArc(1, None, 0, [9], 0.5, 2),
    ]
    assert lattices["u"].best_path() == jebena.LatticePath([5], [7, 8, 9], 1.5, 6)
    assert (lattices["u"].start, lattices["empty"].start, lattices["empty"].best_path()) == (0, None, None)
