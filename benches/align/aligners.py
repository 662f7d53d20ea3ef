#!/usr/bin/env python3
"""Times alignment against the Montreal Forced Aligner (MFA) and against Kaldi's tools.

    benches/align/aligners.py [--subject JEBENA] [--mfa PREFIX] [--kaldi PREFIX] [--minutes N] MODEL DICTIONARY CORPUS

MODEL is the zip file of an MFA model with `lda.mat`, `phones.txt` and unmarked phones. CORPUS has a folder for each
speaker, with 16 kHz WAV files beside their `.lab` or `.txt`. Its files are repeated until they last long enough. Each
PREFIX is a conda environment: `micromamba create -p PREFIX -c conda-forge montreal-forced-aligner`, or `kaldi`.

`jebena align` and `mfa align` run on all the cores that this process may use. MFA 3.3.5 to 3.4.1 make no second pass, so
jebena is timed with and without one. `compile-train-graphs | gmm-align-compiled` runs on one core, with the same
features for both.
"""

import argparse
import itertools
import math
import os
import re
import shutil
import subprocess
import tempfile
import wave
import zipfile
from pathlib import Path

from measure import ROOT, Cost, run

RUNS = 3

FEATURES = """
compute-mfcc-feats --use-energy=false --dither=0 --snip-edges=false --high-freq=7800 scp:wav.scp ark:mfcc.ark
compute-cmvn-stats ark:mfcc.ark ark:- | apply-cmvn ark:- ark:mfcc.ark ark:- \
  | splice-feats --left-context=3 --right-context=3 ark:- ark:- | transform-feats model/lda.mat ark:- ark:feats.ark
"""
PIPELINE = """
compile-train-graphs model/tree model/first.mdl L.fst ark:text.int ark:- \
  | gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40 \
    model/first.mdl ark:- ark,s,cs:feats.ark ark,t:{output}
"""


def repeat_corpus(source: Path, minutes: float) -> dict[str, str]:
    """Fills the folder `corpus`. Returns each recording's transcript, by its path."""
    texts = {}
    seconds = 0.0
    for number, audio in enumerate(itertools.cycle(sorted(source.glob("*/*.wav")))):
        if seconds >= 60 * minutes:
            break
        copy = Path("corpus", audio.parent.name, f"{number:05}.wav")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(audio, copy)
        transcript = next(file for file in map(audio.with_suffix, [".lab", ".txt"]) if file.exists())
        texts[str(copy)] = transcript.read_text()
        copy.with_suffix(".lab").write_text(texts[str(copy)])
        with wave.open(str(audio)) as sound:
            seconds += sound.getnframes() / sound.getframerate()
    print(f"{len(texts)} utterances, {seconds / 60:.1f} minutes\n")
    return texts


def with_tools(folder: Path) -> dict[str, str]:
    return {**os.environ, "PATH": f"{folder}:{os.environ['PATH']}"}


def shell(script: str, tools: Path) -> Cost:
    return run("bash", "-eo", "pipefail", "-c", script, env=with_tools(tools))


def print_table(costs: dict[str, Cost]) -> None:
    """The first row is the peer's, which the others are compared with."""
    peer = next(iter(costs.values()))
    print("| | CPU | wall | peak memory | speed by CPU | speed by wall |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, cost in costs.items():
        speeds = f"{peer.cpu_seconds / cost.cpu_seconds:.1f} | {peer.wall_seconds / cost.wall_seconds:.1f}"
        print(f"| {name} | {cost.columns()} | {speeds} |")
    print(flush=True)


def race_mfa(subject: Path, prefix: Path, model: Path, dictionary: Path) -> None:
    environment = {**with_tools(prefix / "bin"), "MFA_ROOT_DIR": os.path.abspath("mfa")}
    jobs = f"--num_jobs={len(os.sched_getaffinity(0))}"
    # This leaves the compiling of Python's modules out of the timed run.
    run("mfa", "version", env=environment)
    costs = {"`mfa align`": run("mfa", "align", jobs, "corpus", dictionary, model, "theirs", env=environment)}
    for adapt, name in [("true", "`jebena align`"), ("false", "`jebena align --adapt=false`")]:
        command: list[str | Path] = [
            subject,
            "align",
            f"--adapt={adapt}",
            f"--dictionary={dictionary}",
            model,
            "corpus",
            "ours",
        ]
        costs[name] = min(run(*command) for _ in range(RUNS))
    print_table(costs)


def write_lexicon(dictionary: Path, kaldi: Path) -> dict[str, int]:
    """Writes `L.fst`, with optional silence and no probabilities. Returns the number of each word."""
    phones = dict(line.split() for line in Path("model/phones.txt").read_text().splitlines())
    half = math.log(2)
    # State 1 is where a word starts, and state 2 where a silence does.
    arcs = [f"0 1 0 0 {half}", f"0 2 0 0 {half}", f"2 1 {phones['sil']} 0"]
    states = itertools.count(3)
    words: dict[str, int] = {}
    for line in ["<unk> spn", *dictionary.read_text().splitlines()]:
        word, *fields = line.split()
        *leading, last = [phones[field] for field in fields if field in phones]
        output = words.setdefault(word, len(words) + 1)
        state = 1
        for phone, next_state in zip(leading, states, strict=False):
            arcs.append(f"{state} {next_state} {phone} {output}")
            state, output = next_state, 0
        arcs += [f"{state} {next_state} {last} {output} {half}" for next_state in (1, 2)]
    Path("L.txt").write_text("\n".join([*arcs, "1\n"]))
    shell("fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst", kaldi)
    return words


def unpack_model(model: Path) -> None:
    Path("model").mkdir()
    with zipfile.ZipFile(model) as archive:
        for name in archive.namelist():
            if not name.endswith("/"):
                Path("model", Path(name).name).write_bytes(archive.read(name))
    unadapted = Path("model/final.alimdl")
    shutil.copyfile(unadapted if unadapted.exists() else "model/final.mdl", "model/first.mdl")


def race_kaldi(subject: Path, prefix: Path, model: Path, dictionary: Path, texts: dict[str, str]) -> None:
    unpack_model(model)
    words = write_lexicon(dictionary, prefix / "bin")
    with open("wav.scp", "w") as files, open("text.int", "w") as transcripts:
        for path, text in sorted(texts.items()):
            print(path, path, file=files)
            spellings = re.findall(r"[\w']+", text.lower())
            print(path, *(words.get(word, words["<unk>"]) for word in spellings), file=transcripts)
    links = Path("links").resolve()
    links.mkdir()
    subprocess.run([subject, "link", links], check=True, capture_output=True)
    shell(FEATURES, links)

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    costs = {}
    for name, tools in [("Kaldi", prefix / "bin"), ("jebena", links)]:
        costs[name] = min(shell(PIPELINE.format(output=f"{name}.ali"), tools) for _ in range(RUNS))
    print_table(costs)
    theirs, ours = (Path(f"{name}.ali").read_text().split() for name in costs)
    equal = sum(a == b for a, b in zip(theirs, ours, strict=True))
    print(f"{100 * equal / len(theirs):.2f}% of the frames have the same transition-id")


def main() -> None:
    def absolute(name: str) -> Path:
        return Path(name).resolve()

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ["model", "dictionary", "corpus", "--mfa", "--kaldi"]:
        parser.add_argument(name, type=absolute)
    parser.add_argument("--subject", type=absolute, default=ROOT / "target/release/jebena")
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    if not (args.mfa or args.kaldi):
        parser.error("give --mfa, --kaldi or both")

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        texts = repeat_corpus(args.corpus, args.minutes)
        if args.mfa:
            race_mfa(args.subject, args.mfa, args.model, args.dictionary)
        if args.kaldi:
            race_kaldi(args.subject, args.kaldi, args.model, args.dictionary, texts)


if __name__ == "__main__":
    main()
