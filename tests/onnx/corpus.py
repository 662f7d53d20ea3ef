"""The models to convert, each with the tool, the options and the features that it is run with.

They come from three sources: the files in testdata, random networks, and the conformance cases.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import random_networks
from archives import make_archive, read_archive

ROOT = Path(__file__).resolve().parents[2]
CONFORMANCE = ROOT / "tests/conformance"
sys.path.append(str(CONFORMANCE))
import conform

COMPUTE_TOOLS = [
    "gmm-compute-likes",
    "nnet-forward",
    "nnet-compute",
    "nnet-am-compute",
    "nnet3-compute",
    "nnet3-compute-batch",
    "nnet3-xvector-compute",
]
# The options of those tools that change what the network computes. The others choose chunks, i-vectors and devices.
NETWORK_OPTIONS = [
    "feature-transform",
    "class-frame-counts",
    "prior-scale",
    "prior-floor",
    "no-softmax",
    "apply-log",
    "divide-by-priors",
    "output-node",
    "use-priors",
    "acoustic-scale",
    "apply-exp",
    "frame-subsampling-factor",
    "extra-left-context",
    "extra-right-context",
    "min-chunk-size",
]
# Has an nnet3 tool take the utterance as one chunk, as an ONNX file does.
ONE_CHUNK = "--frames-per-chunk=100000"
# These models are converted a second time, with an inner node as their output.
INNER_NODES = {"testdata/digits/chain/final.mdl": "tdnnf2.relu", "testdata/nnet3/xvector.raw": "tdnn6.affine"}
# A job has at most this many frames of features.
FRAMES = 300


@dataclass
class Job:
    """One way to run one model."""

    name: str
    tool: str
    options: list[str]
    model: Path
    features: np.ndarray
    """Rows to make utterances of."""

    def identity(self):
        """Equal for two jobs that run the same network in the same way. Files count by their contents."""
        options = []
        for option in self.options:
            value = Path(option.split("=")[-1])
            options.append(value.read_bytes() if value.is_absolute() else option)
        return self.model.read_bytes(), self.tool, *options


def network_options(options):
    """Those of a tool's `options` that are in NETWORK_OPTIONS, in that spelling."""
    kept = []
    for option in options:
        name, equals_sign, value = option.removeprefix("--").partition("=")
        name = name.lower().replace("_", "-")
        if name in NETWORK_OPTIONS:
            kept.append(f"--{name}{equals_sign}{value}")
    return kept


def noise(dim):
    return np.random.default_rng(0).standard_normal((FRAMES, dim), "f4")


def inspect(jebena, file):
    return json.loads(subprocess.check_output([jebena, "inspect", "--json", file]))


def testdata_jobs(jebena):
    """The models in testdata, on noise. Each is run by the command that `jebena inspect` suggests."""
    jobs = []
    for model in sorted((ROOT / "testdata").rglob("*")):
        if model.suffix not in (".raw", ".nnet", ".mdl"):
            continue
        report = inspect(jebena, model)
        if "command" not in report:
            continue
        _jebena, tool, *options, _model, _features, _output = report["command"].split()
        if tool == "nnet-forward" and options:
            # The features go into the transform, so that decides their dimension.
            report = inspect(jebena, options[0].removeprefix("--feature-transform="))

        name = str(model.relative_to(ROOT))
        options = network_options(options)
        features = noise(report["input_dim"])
        jobs.append(Job(name, tool, options, model, features))
        if name in INNER_NODES:
            jobs.append(Job(name, tool, [*options, f"--output-node={INNER_NODES[name]}"], model, features))
    return jobs


def random_jobs(jebena, folder, count):
    """Makes `count` random nnet3 networks in `folder`, and returns the jobs of those that nnet3-compute can run."""
    features = noise(random_networks.DIM)
    trial_lengths = [*range(1, 13), 40, 123]
    trial_archive = make_archive([features[:length] for length in trial_lengths])
    config = folder / "config"

    jobs = []
    for number in range(count):
        rng = random.Random(number)
        model = folder / f"random{number}.raw"
        config.write_text(random_networks.random_config(rng, streams=number % 2 == 1))
        make = [jebena, "nnet3-copy", f"--nnet-config={config}", "-", model]
        subprocess.run(make, input=random_networks.EMPTY_NETWORK, capture_output=True, check=True)

        options = [f"--frame-subsampling-factor={rng.randint(1, 4)}", f"--extra-left-context={rng.choice((0, 0, 5))}"]
        compute = [jebena, "nnet3-compute", ONE_CHUNK, *options, model, "ark:-", "ark:-"]
        trial = subprocess.run(compute, input=trial_archive, capture_output=True, check=False)
        if trial.returncode == 0:
            jobs.append(Job(model.name, "nnet3-compute", options, model, features))
    return jobs


def make_recording_tools(folder, jebena, kaldi):
    """Fills a folder for PATH with jebena's tools, but with the script `record` in place of each compute tool."""
    folder.mkdir()
    subprocess.run([jebena, "link", folder], check=True, capture_output=True)
    (folder / "jebena").symlink_to(jebena)
    conform.write_script(folder / "kaldi", f'PATH="{kaldi}:$PATH" exec "$@"')
    recorder = Path(__file__).with_name("record").resolve()
    for tool in COMPUTE_TOOLS:
        (folder / tool).unlink()
        (folder / tool).symlink_to(recorder)


def computing_cases(case_folders):
    """The conformance cases that succeed in running one of jebena's compute tools, as opposed to Kaldi's."""
    calls_tool = re.compile(rf"(?<!kaldi )\b({'|'.join(COMPUTE_TOOLS)}) ")
    cases = conform.find_cases(case_folders)
    return [case for case in cases if case.compare != "refusal" and calls_tool.search(case.run)]


def record_case(case, jebena, tools, records):
    """Runs a case for the sake of what `record` leaves in `records`. Whether it passes does not matter here."""
    environment = os.environ | case.group.environment()
    environment["PATH"] = f"{tools}:{environment['PATH']}"
    environment |= {"JEBENA": jebena, "RECORDS": records, "CASE": case.full_name}
    with tempfile.TemporaryDirectory() as scratch:
        case.group.link_files_into(Path(scratch))
        subprocess.run(
            ["bash", "-c", case.run], cwd=scratch, env=environment, input=b"", capture_output=True, check=False
        )


def read_records(records):
    """A job for each recorded call that had any features."""
    jobs = []
    for command in records.glob("*/command"):
        name, tool, *options = command.read_text().splitlines()
        utterances = read_archive(command.with_name("features").read_bytes())
        utterances = [utterance for utterance in utterances if utterance.size > 0]
        if not utterances:
            continue
        features = np.concatenate(utterances)[:FRAMES].copy()
        model = command.with_name("model")
        jobs.append(Job(name, tool.removesuffix("-batch"), network_options(options), model, features))
    return sorted(jobs, key=lambda job: job.name)


def conformance_jobs(jebena, kaldi, case_folders, folder, pool):
    """The calls of compute tools that the cases in `case_folders` make. Their files are kept in `folder`.

    Many cases build their model in a pipe, so the only way to get it is to run the case and record the call.
    """
    tools = folder / "tools"
    make_recording_tools(tools, jebena, kaldi)
    records = folder / "records"
    records.mkdir()

    cases = computing_cases(case_folders)
    for recording in [pool.submit(record_case, case, jebena, tools, records) for case in cases]:
        recording.result()
    jobs = read_records(records)

    # `record` names a job "CASE: MODEL".
    missed = {case.full_name for case in cases} - {job.name.split(": ")[0] for job in jobs}
    assert not missed, f"no model was recorded for {sorted(missed)}"
    return jobs
