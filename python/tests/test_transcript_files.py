"""Other people's programs read the files that `jebena transcribe` writes."""

import csv
import json
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from praatio import textgrid

Write = Callable[[str], Path]

# The speech is "two seven zero eight". These spellings mean something in one format or another.
SPELLINGS = {"two": "<i>", "seven": '=a,"b"', "zero": "-->{\\an8}", "eight": "&lt;é"}
WORDS = list(SPELLINGS.values())


@pytest.fixture
def write(tool: Callable[..., bytes], tmp_path: Path) -> Write:
    """Transcribes a recording into a format, with a graph whose words have the odd spellings."""
    graph = Path(shutil.copytree("digits/chain/graph", tmp_path / "graph"))
    rows = [line.split() for line in (graph / "words.txt").read_text().splitlines()]
    lines = [f"{SPELLINGS.get(word, word)} {number}\n" for word, number in rows]
    (graph / "words.txt").write_text("".join(lines), encoding="utf-8")

    def write_format(name: str) -> Path:
        options = [f"--graph={graph}", f"--format={name}", f"--output-dir={tmp_path}"]
        tool("transcribe", *options, "digits/chain", "digits/sample/sample2.wav")
        return tmp_path / f"sample2.{name}"

    return write_format


def timed_words(write: Write) -> list[dict[str, Any]]:
    transcript = json.loads(write("json").read_bytes())
    return [word for utterance in transcript["utterances"] for word in utterance["words"]]


def test_praatio_reads_a_text_grid(write: Write) -> None:
    grid = textgrid.openTextgrid(str(write("TextGrid")), includeEmptyIntervals=False, reportingMode="error")
    assert grid.validate("error")
    assert grid.maxTimestamp == 1.81875
    entries = grid.getTier("words").entries
    assert [entry.label for entry in entries] == WORDS
    assert [entry.end for entry in entries] == [word["end"] for word in timed_words(write)]


def test_a_csv_file_holds_no_formula(write: Write) -> None:
    with write("csv").open(encoding="utf-8", newline="") as file:
        labels = [row["label"] for row in csv.DictReader(file)]
    assert labels == ["<i>", '\'=a,"b"', "'-->{\\an8}", "&lt;é"]


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
@pytest.mark.parametrize(
    ("name", "shown"),
    [("srt", '＜i＞ =a,"b" --＞｛＼an8｝ ＆lt;é'), ("vtt", '<i> =a,"b" -->{\\an8} &lt;é')],
)
def test_ffmpeg_shows_each_word_of_a_subtitle(write: Write, name: str, shown: str) -> None:
    command = ["ffmpeg", "-v", "warning", "-i", str(write(name)), "-f", "ass", "-"]
    run = subprocess.run(command, check=True, capture_output=True, encoding="utf-8")
    assert run.stderr == ""
    (cue,) = [line for line in run.stdout.splitlines() if line.startswith("Dialogue:")]
    text = cue.split(",", 9)[9]
    # ffmpeg's versions escape braces and backslashes in different ways.
    assert text.replace("\\", "").replace("\u2060", "").replace("{{}", "{") == shown.replace("\\", "")
