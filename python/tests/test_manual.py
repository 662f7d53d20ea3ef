"""Runs the Python and the examples of the README and the manual, and accounts for all their other code and commands.

tests/tools/manual.rs runs the commands that need only jebena and bash. Any other command in a block must be run here,
be a benchmark, or stand in one of the tables below. So must a command in the text that builds, installs or checks.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
import zipfile
from pathlib import Path

import jebena
import pytest
from conftest import COMMAND, TESTDATA

ROOT = TESTDATA.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
DIGITS = TESTDATA / "digits"
SAID = "three one four one five nine"

# For each command, the check that does the same, and the text in that file which does it. A check has folders of its
# own, and builds with less optimisation.
RUN_BY = {
    "cargo install --locked --path .": ("tests/install", "cargo install"),
    "cargo test": (".ci/run", "cargo test --locked --workspace --tests"),
    "cargo build --release": (".ci/run", "cargo test --locked --workspace --tests"),
    "cargo build --release -p jebena-vosk": (".ci/run", "cargo build --locked --workspace --lib"),
    "maturin build --release": ("tests/install", "maturin build"),
    "pip install -r scripts/requirements.txt": (".ci/run", "-r scripts/requirements.txt"),
    "pytest": (".ci/run", "pytest --quiet python/tests"),
    "python3 scripts/ptx.py": (".ci/run", "python3 scripts/ptx.py --check"),
    "python3 tests/onnx/check.py target/release/jebena": (".ci/run", "python3 tests/onnx/check.py"),
    # That test needs speech which is not in this repository, and is skipped without it.
    "python3 examples/adapt_with_pytorch.py testdata/digits/chain DATA_DIR OUT_DIR": (
        "tests/pytorch/test_example.py",
        "examples/adapt_with_pytorch.py",
    ),
    "tests/pytorch/run target/release/jebena VENV": (".ci/run", "tests/pytorch/run"),
    "tests/standin/build target/standin": (".ci/run", "tests/standin/build"),
    "LD_LIBRARY_PATH=target/standin JEBENA_REQUIRE_GPU=1 cargo test": (".ci/run", "$on_gpu cargo test"),
    "tests/capi/run target/release/libvosk.so": (".ci/run", "tests/capi/run"),
    "cc program.c -Icapi/include -Ltarget/release -lvosk": ("tests/capi/run", "-lvosk"),
    "tests/browser JEBENA": (".ci/run", "tests/browser"),
    "cargo check": ("tests/platforms", "x86_64-pc-windows-msvc check"),
    "web/build": ("tests/browser", "web/build"),
    "npm ci": ("tests/browser", "npm ci"),
    "npm pack": ("web/tests/package.test.js", '"pack"'),
    "npm install": ("web/tests/package.test.js", '"install"'),
}

# The commands that .ci/run does not run, by their first words, and why not.
NOT_RUN = {
    "steps/": "Kaldi's scripts are not in this repository.",
    "pip install .": "tests/fresh-clone runs it. tests/install builds the wheel with maturin, and installs that.",
    "pip install '.[torch]'": "PyPI's PyTorch brings CUDA along.",
    "pip install git+URL": "tests/fresh-clone runs it.",
    "cargo install --locked --git URL": "tests/fresh-clone runs it.",
    "pip install vosk": "Vosk's package is no dependency of the tests.",
    "pip install --force-reinstall vosk": "Vosk's package is no dependency of the tests.",
    "cp target/release/libvosk.so": "Vosk's package is no dependency of the tests.",
    "python3 -m http.server": "It never ends.",
    "cargo doc": "Only the examples in it are tested.",
    "fuzz/run": "It is too slow.",
    "valgrind": "It is too slow.",
}

# Code in the text is taken for a command if it has arguments, and starts with one of these.
PROGRAMS = ("cargo ", "cc ", "maturin ", "node ", "npm ", "pip ", "python3 ", "valgrind ")
SCRIPTS = ("benches/", "examples/", "fuzz/", "scripts/", "tests/", "web/")
TIMING_EXAMPLES = ("many_streams", "stream_latency")
RUN_EXAMPLE = "cargo run --release --example "

# Runs a script only until it has parsed its arguments.
ONLY_PARSE = """
import argparse, os, runpy, sys
parse = argparse.ArgumentParser.parse_args
argparse.ArgumentParser.parse_args = lambda parser: (parse(parser), sys.exit())
del sys.argv[0]
sys.path.insert(0, os.path.dirname(sys.argv[0]))
runpy.run_path(sys.argv[0], run_name="__main__")
"""

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def blocks(page, *languages):
    return [code for language, code in FENCED.findall(page.read_text()) if language in languages]


def left_out_by_manual_rs(command):
    [words] = re.findall(r"const NEEDS_MORE: .* = (\[[^\]]*\]);", (ROOT / "tests/tools/manual.rs").read_text())
    return any(word in command for word in json.loads(words))


def other_commands(page):
    """The commands of a page that tests/tools/manual.rs does not run."""
    fenced = "".join(blocks(page, "sh", "console"))
    lines = list(filter(left_out_by_manual_rs, fenced.splitlines()))

    prose = FENCED.sub("", page.read_text())
    for block in re.findall(r"(?<=\n\n)(?:    \S.*\n)+", prose):
        is_synopsis = "[OPTIONS]" in block
        if not is_synopsis:
            lines += textwrap.dedent(block).splitlines()
    for code in re.findall(r"`([^`]+)`", prose):
        if code.startswith(PROGRAMS + SCRIPTS) and len(code.split()) > 1:
            lines.append(" ".join(code.split()))
    return [command for line in lines for command in line.split(" && ") if not command.startswith("cd ")]


def is_benchmark(command):
    return any(word in command for word in ("benches/", "cargo bench ", "web/tests/speed.js", *TIMING_EXAMPLES))


def is_rust_example(command):
    return command.startswith(RUN_EXAMPLE) and not is_benchmark(command)


COMMANDS = sorted({command for page in PAGES for command in other_commands(page)})
ONNX_COMMANDS = other_commands(ROOT / "docs/onnx.md")


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_mfa_model(path):
    features = {"sample_frequency": 8000, "high_frequency": 4000, "snip_edges": True}
    meta = {"version": "3.0.0", "optional_silence_phone": "SIL", "oov_phone": "SIL", "features": features}
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("acoustic/meta.json", json.dumps(meta))
        archive.write(DIGITS / "gmm/final.mdl", "acoustic/final.mdl")
        archive.write(DIGITS / "gmm/tree", "acoustic/tree")
        archive.write(DIGITS / "gmm/final.mat", "acoustic/lda.mat")
        archive.write(DIGITS / "lang/phones.txt", "acoustic/phones.txt")


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Works in a folder with the digit models and recordings, under the names that the pages give to a reader's own."""
    monkeypatch.chdir(tmp_path)
    # There `jebena` and `python3` are those of this environment.
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)
    links = {
        "testdata": TESTDATA,
        "examples": ROOT / "examples",
        "english_us_arpa.dict": DIGITS / "lang/lexicon.txt",
        "vosk-model-spk-0.4": DIGITS / "speakers/recipe",
        "speech.wav": DIGITS / "sample/sample1.wav",
        "anna.wav": DIGITS / "sample/sample1.wav",
        "unknown.wav": DIGITS / "sample/sample2.wav",
        "call.wav": DIGITS / "speakers/call.wav",
    }
    for name, target in links.items():
        Path(name).symlink_to(target)
    write_mfa_model("english_us_arpa.zip")
    jebena.load(DIGITS / "chain").to_onnx("digits.onnx")

    data = Path("data/test")
    data.mkdir(parents=True)
    (data / "wav.scp").write_text(f"one {DIGITS}/sample/sample1.wav\n")
    (data / "text").write_text(f"one {SAID}\n")


def test_each_block_has_a_language_that_is_accounted_for():
    # web/tests/package.test.js runs the JavaScript.
    run = {"sh", "console", "python", "rust", "js"}
    data = {"json", "text"}
    for page in PAGES:
        assert {language for language, _ in FENCED.findall(page.read_text())} <= run | data, page.name
        assert page.name == "browser.md" or not blocks(page, "js")


# tests/pytorch/test_manual.py runs the page that needs PyTorch.
PYTHON_PAGES = [page for page in PAGES if blocks(page, "python") and page.name != "pytorch.md"]
PRINTED_BY_PYTHON = {
    "README.md": SAID,
    "align.md": 'name = "phones"',
    "python.md": f"one None {SAID}",
    "recognizer.md": SAID,
    "speakers.md": "SPEAKER call 1 0.000",
}


@pytest.mark.parametrize("page", PYTHON_PAGES, ids=lambda page: page.name)
def test_the_python_blocks_of_a_page_run_as_one_program(page, readers_folder):
    printed = output_of(sys.executable, "-W", "error::UserWarning", "-c", "\n".join(blocks(page, "python")))
    if page.name in PRINTED_BY_PYTHON:
        assert PRINTED_BY_PYTHON[page.name] in printed


def test_the_onnx_page_streams_a_whole_utterance(readers_folder):
    script = "".join(blocks(ROOT / "docs/onnx.md", "sh"))
    assert all(command in script for command in ONNX_COMMANDS)
    printed = output_of("bash", "-eo", "pipefail", "-c", script)
    pdfs = [pdf for line in printed.splitlines() for pdf in line.split(":")[1].split()]
    assert len(pdfs) == 79


def test_each_rust_block_is_part_of_a_test():
    assert '#[doc = include_str!("../README.md")]' in (ROOT / "src/lib.rs").read_text()
    test = (ROOT / "tests/manual_rust.rs").read_text()
    for page in ROOT.glob("docs/*.md"):
        for block in blocks(page, "rust"):
            assert textwrap.indent(block, "    ") in test, page.name


PRINTED_BY_EXAMPLE = {
    "decode": SAID,
    "edit_and_export": "150 frames gave 50 rows",
    "fit_mixture": "step 40: log-probability",
    "recognize": " nine\n",
}


@pytest.fixture(scope="module")
def examples():
    """Builds the Rust examples, and returns each one's program."""
    if not shutil.which("cargo"):
        pytest.skip("there is no cargo")
    # With the whole workspace and no --release, cargo finds the library as the Rust tests have built it.
    build = ["cargo", "build", "--locked", "--workspace", f"--manifest-path={ROOT}/Cargo.toml"]
    targets = [f"--example={name}" for name in PRINTED_BY_EXAMPLE]
    messages = output_of(*build, *targets, "--message-format=json-render-diagnostics")
    artifacts = [message for message in map(json.loads, messages.splitlines()) if message.get("executable")]
    return {artifact["target"]["name"]: artifact["executable"] for artifact in artifacts}


@pytest.mark.parametrize("command", list(filter(is_rust_example, COMMANDS)))
def test_a_rust_example_runs_with_the_arguments_shown(command, examples, readers_folder):
    name, arguments = command.removeprefix(RUN_EXAMPLE).split(" -- ")
    assert PRINTED_BY_EXAMPLE[name] in output_of(examples[name], *shlex.split(arguments))


@pytest.mark.parametrize("command", list(filter(is_benchmark, COMMANDS)))
def test_a_benchmark_exists_and_a_python_one_takes_its_arguments(command, monkeypatch):
    monkeypatch.chdir(ROOT)
    if target := re.search(r"cargo .*--(bench|example) (\w+)", command):
        kind, name = target.groups()
        source = Path("benches" if kind == "bench" else "examples", name)
        assert source.with_suffix(".rs").is_file() or (source / "main.rs").is_file()
        return
    words = shlex.split(command)
    has_interpreter = words[0] in ("python3", "node")
    script, *arguments = words[1:] if has_interpreter else words
    assert os.access(script, os.R_OK if has_interpreter else os.X_OK)
    if script.endswith(".py") and arguments:
        assert "parse_args()" in Path(script).read_text(), "the whole benchmark would run"
        output_of(sys.executable, "-c", ONLY_PARSE, script, *arguments)


def test_every_other_command_is_accounted_for():
    run_here = [*ONNX_COMMANDS, *filter(is_rust_example, COMMANDS), *filter(is_benchmark, COMMANDS)]
    listed = [command for command in COMMANDS if command in RUN_BY or command.startswith(tuple(NOT_RUN))]
    assert set(COMMANDS) - set(run_here) - set(listed) == set()


def test_the_tables_are_up_to_date():
    for command, (check, text) in RUN_BY.items():
        assert command in COMMANDS
        assert text in (ROOT / check).read_text(), command
    for start in NOT_RUN:
        assert any(command.startswith(start) for command in COMMANDS), start
