"""Checks the files that `jebena convert` writes, with ONNX Runtime, the safetensors package and Kaldi's nnet3-compute.

    check.py JEBENA

The models are those of testdata, random ones, and those that the conformance cases compute with. The cases in
../shared are included if that folder exists.

Each `check_*` function converts one job's model, and returns the worst error of the result. It returns None if
`convert` refused the model for an accepted reason, and raises an exception if anything else is wrong.
"""

import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import corpus
import feeding
import folders
import numpy as np
import onnx
import safetensors.numpy
from archives import make_archive, read_archive

JEBENA = Path(sys.argv[1]).resolve()
SHARED = corpus.ROOT.parent / "shared"
DIGITS = corpus.ROOT / "testdata/digits"

# ONNX files are run on batches of this size, with utterances of each of these lengths.
BATCH_SIZE = 2
LENGTHS = (1, 2, 3, 4, 11, 40, 123)
# This LSTM doubles a rounding error every few frames. Even Kaldi and jebena differ on it after about thirty.
CHAOTIC_MODEL = "lstm_5-8-16_T20_S3_delay1"
CHAOTIC_LENGTHS = (1, 2, 3, 4, 11)
RANDOM_NETWORKS = 150
# The sizes of the chunks that streams are fed, in frames and in samples.
FRAME_CHUNKS = (1, 2, 3, 7, 20, 51)
SAMPLE_CHUNKS = (13, 80, 81, 500, 1600)

TOLERANCE = 1e-4
# For trained models.
LOOSE_TOLERANCE = 1e-3
# The pooled deviation of a constant unit is the root of a rounding error, which differs between CPUs. The conformance
# cases allow as much.
POOLING_TOLERANCE = 3e-3
# Larger models are the trained ones.
MAX_UNTRAINED_BYTES = 100_000
# nnet1's log(x + 1e-20) becomes log(max(x, 1e-20)) in nnet3. The two differ only below this value.
MIN_COMPARED_LOG = -35
# Where `convert` warns that the edges of an utterance will differ, this many frames at each are left out.
EDGE_FRAMES = 45
# At least this share of the conformance models must convert to ONNX.
MIN_CONVERTED_SHARE = 0.98
# And at least this share of those must stream.
MIN_STREAMED_SHARE = 0.8
MAX_LISTED_REFUSALS = 20


def run(*command, stdin=b""):
    """The output of a command that must succeed."""
    outcome = subprocess.run(command, input=stdin, capture_output=True, check=False)
    assert outcome.returncode == 0, outcome.stderr.decode(errors="replace")[-400:]
    return outcome.stdout


def run_tool(job, options, utterances):
    """What jebena's own compute tool gives for the job's unconverted model."""
    command = [JEBENA, job.tool, "--num-threads=1", *options, job.model, "ark:-", "ark:-"]
    return read_archive(run(*command, stdin=make_archive(utterances)))


def convert(options, model, accepted_reason):
    """Returns the converted file, which is empty if `convert` refused the model, and the log."""
    outcome = subprocess.run([JEBENA, "convert", *options, model, "-"], capture_output=True, check=False)
    log = outcome.stderr.decode()
    if outcome.returncode != 0:
        assert accepted_reason in log, log
        assert ", component " in log, f"the refusal names no component: {log}"
        assert not outcome.stdout, f"the refusal left a file: {log}"
    return outcome.stdout, log


def worst_error(got, wanted):
    """The largest |got - wanted| / (1 + |wanted|). NaN and infinity must be matched exactly."""
    assert got.shape == wanted.shape, f"the shape is {got.shape}, not {wanted.shape}"
    is_same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    with np.errstate(invalid="ignore"):
        errors = np.where(is_same, 0, abs(got - wanted) / (1 + abs(wanted)))
    return np.nan_to_num(errors, nan=np.inf).max(initial=0)


def make_batch(job, length, count):
    """`count` utterances of `length` frames. They start at a row of the job's features that depends on the length."""
    rows = length + np.arange(count * length)
    return job.features.take(rows, axis=0, mode="wrap").reshape(count, length, -1)


def tolerance(job):
    model = job.model.read_bytes()
    if b"<OutputStddevs> T" in model:
        return POOLING_TOLERANCE
    if len(model) > MAX_UNTRAINED_BYTES:
        return LOOSE_TOLERANCE
    return TOLERANCE


def lengths_to_compare(job, metadata):
    lengths = CHAOTIC_LENGTHS if CHAOTIC_MODEL in job.name else LENGTHS
    if "xvector" not in job.tool:
        return lengths
    # The tool fails on an utterance that leaves no frame to pool, even after padding.
    needed = int(metadata["left_context"]) + int(metadata["right_context"]) + 1
    padded_to = int(metadata["min_chunk_size"])
    return [length for length in lengths if max(length, padded_to) >= needed]


def run_tool_on_batches(job, batches, ivectors):
    """The tool's output for each batch. `ivectors` has a row for each utterance of a batch, or is empty."""
    options = list(job.options)
    if "nnet3" in job.tool:
        options.append(corpus.ONE_CHUNK)
    with tempfile.NamedTemporaryFile() as ivector_file:
        if ivectors.size > 0:
            ivector_file.write(make_archive(list(ivectors) * len(batches)))
            ivector_file.flush()
            options.append(f"--ivectors=ark:{ivector_file.name}")
        outputs = run_tool(job, options, [utterance for batch in batches for utterance in batch])
    return [np.stack(outputs[start : start + BATCH_SIZE]) for start in range(0, len(outputs), BATCH_SIZE)]


def worst_of_each(got, wanted):
    return max(worst_error(*pair) for pair in zip(got, wanted, strict=True))


def convert_to_onnx(job, flags=(), accepted_reason="stays random"):
    options = ["--to=onnx", *flags, *job.options]
    if "xvector" in job.tool:
        options.append("--xvector")
    model, _ = convert(options, job.model, accepted_reason)
    return model


@dataclass
class Reference:
    """Utterances of all lengths, with what jebena's tool gives for each."""

    utterances: list[np.ndarray]
    ivectors: np.ndarray
    outputs: list[np.ndarray]


def check_onnx(references, job):
    """Compares the ONNX file, in ONNX Runtime, with jebena's tool. It leaves the tool's outputs in `references`."""
    model = convert_to_onnx(job)
    if not model:
        return None

    session = feeding.open_session(model)
    metadata = session.get_modelmeta().custom_metadata_map
    has_scan = any(node.op_type == "Scan" for node in onnx.load_from_string(model).graph.node)
    assert has_scan == (metadata["recurrent"] == "true")

    batches = [make_batch(job, length, BATCH_SIZE) for length in lengths_to_compare(job, metadata)]
    ivectors = np.random.default_rng(1).standard_normal((BATCH_SIZE, int(metadata["ivector_dim"])), "f4")
    outputs = run_tool_on_batches(job, batches, ivectors)
    references[job.identity()] = Reference(
        utterances=[utterance for batch in batches for utterance in batch],
        ivectors=np.tile(ivectors, (len(batches), 1)),
        outputs=[output for batch in outputs for output in batch],
    )
    worst = 0
    for batch, wanted in zip(batches, outputs, strict=True):
        inputs = {"features": batch}
        if ivectors.size > 0:
            inputs["ivector"] = ivectors
        [got] = session.run(["output"], inputs)
        worst = max(worst, worst_error(got, wanted))
    return worst


def check_lengths(references, job):
    """Compares one padded batch of all lengths with the tool's output for each utterance alone."""
    reference = references[job.identity()]
    session = feeding.open_session(convert_to_onnx(job, ["--lengths"]))
    got = feeding.run_padded(session, reference.utterances, reference.ivectors)
    return worst_of_each(got, reference.outputs)


def check_streaming(references, flags, run_streams, job):
    """Compares streams with the tool's output for one chunk, which is what jebena's own streams give."""
    model = convert_to_onnx(job, flags, accepted_reason="cannot stream")
    if not model:
        return None
    reference = references[job.identity()]
    session = feeding.open_session(model)
    got = run_streams(session, reference.utterances, reference.ivectors)

    # In a very short utterance, nnet2's tools take a splice's constant columns from the wrong frame. No stream does.
    min_length = 0
    if re.search(rb"<ConstComponentDim> (?!0|\x04\x00{4})", job.model.read_bytes()):
        metadata = session.get_modelmeta().custom_metadata_map
        min_length = int(metadata["left_context"]) + int(metadata["right_context"])
    pairs = zip(reference.utterances, got, reference.outputs, strict=True)
    return max(worst_error(rows, wanted) for utterance, rows, wanted in pairs if len(utterance) >= min_length)


def from_audio_passes(parent):
    """Whether `--from-audio`, alone and with the other flags, gives what `jebena score` does."""
    utterances = folders.speech()
    script = folders.write_waves(parent, utterances)
    no_ivectors = np.empty((len(utterances), 0))

    def session_for(folder, *flags):
        return feeding.open_session(run(JEBENA, "convert", "--to=onnx", "--from-audio", *flags, folder, "-"))

    worst = 0
    for folder in folders.make_folders(parent):
        padded = feeding.run_padded(session_for(folder, "--lengths"), utterances, no_ivectors)
        streams = feeding.run_streams(session_for(folder, "--streaming"), utterances, no_ivectors, SAMPLE_CHUNKS)
        session = session_for(folder, "--streaming", "--lengths")
        together = feeding.run_streams_together(session, utterances, no_ivectors, [0, *SAMPLE_CHUNKS])

        # The tool leaves out an utterance that is too short for a frame.
        wanted = read_archive(run(JEBENA, "score", folder, f"scp:{script}", "ark:-"))
        for got in (padded, streams, together):
            worst = max(worst, worst_of_each([rows for rows in got if rows.size > 0], wanted))
        session = session_for(folder)
        alone = [session.run(None, {"samples": samples[None]})[0][0] for samples in utterances[-len(wanted) :]]
        worst = max(worst, worst_of_each(alone, wanted))

    passes = worst <= LOOSE_TOLERANCE
    verdict = "" if passes else "FAIL "
    print(f"{verdict}{len(folders.FRONT_ENDS)} front ends, ONNX from audio: worst {worst:.1e} of {LOOSE_TOLERANCE:.0e}")
    return passes


def with_weights(model, weights):
    """The bytes of the file `model`, with `weights` in place of its own."""
    return run(JEBENA, "convert", "--weights=/dev/stdin", model, "-", stdin=safetensors.numpy.save(weights))


def check_safetensors(job):
    """Unchanged weights must give the plain copy, and changed ones must come back out as they went in."""
    weights = safetensors.numpy.load(run(JEBENA, "convert", "--to=safetensors", job.model, "-"))
    plain_copy = run(JEBENA, "convert", "--to=kaldi", job.model, "-")
    assert with_weights(job.model, weights) == plain_copy, "the copy differs"

    changed = {name: values * np.float32(0.5) + np.float32(0.25) for name, values in weights.items()}
    changed_model = with_weights(job.model, changed)
    read_back = safetensors.numpy.load(run(JEBENA, "convert", "--to=safetensors", "-", "-", stdin=changed_model))
    return max((worst_error(read_back[name], values) for name, values in changed.items()), default=0)


def check_nnet3(nnet3_compute, job):
    """Compares the nnet3 form, in the command `nnet3_compute`, with jebena's tool on the original."""
    # A converted acoustic model keeps its priors apart, and gives log-posteriors.
    options = [option for option in job.options if not option.startswith("--divide-by-priors")]
    model, log = convert(["--to=nnet3", *options], job.model, accepted_reason="no nnet3 form")
    if not model:
        return None
    if job.tool == "nnet-am-compute":
        options.append("--apply-log")

    utterances = make_batch(job, max(LENGTHS), 1)
    [wanted] = run_tool(job, options, utterances)
    with tempfile.NamedTemporaryFile() as model_file:
        model_file.write(model)
        model_file.flush()
        command = [*nnet3_compute, corpus.ONE_CHUNK, model_file.name, "ark:-", "ark:-"]
        [got] = read_archive(run(*command, stdin=make_archive(utterances)))

    if job.tool == "nnet-forward" and any(option.startswith("--apply-log") for option in options):
        got = np.maximum(got, MIN_COMPARED_LOG)
        wanted = np.maximum(wanted, MIN_COMPARED_LOG)
    if "will differ" in log:
        got = got[EDGE_FRAMES:-EDGE_FRAMES]
        wanted = wanted[EDGE_FRAMES:-EDGE_FRAMES]
    return worst_error(got, wanted)


def passes_in_kaldi(kaldi, *, convert_arguments, nnet3_options, tool, tool_arguments, features):
    """Whether Kaldi's nnet3-compute gives for a converted model what Kaldi's `tool` gives for the original."""
    tables = [f"ark:{features}", "ark:-"]
    model = run(JEBENA, "convert", "--to=nnet3", *convert_arguments, "-")
    got = read_archive(run(kaldi / "nnet3-compute", *nnet3_options, "-", *tables, stdin=model))
    wanted = read_archive(run(kaldi / tool, *tool_arguments, *tables))
    worst = worst_of_each(got, wanted)

    passes = worst <= LOOSE_TOLERANCE
    verdict = "" if passes else "FAIL "
    print(f"{verdict}digits, nnet3-compute against {tool}: worst {worst:.1e} of {LOOSE_TOLERANCE:.0e}")
    return passes


def nnet1_digits_pass(kaldi):
    """The trained nnet1 recogniser, converted to an acoustic model."""
    network_arguments = [
        f"--feature-transform={DIGITS}/nnet1/final.feature_transform",
        f"--class-frame-counts={DIGITS}/nnet1/ali_train_pdf.counts",
        "--apply-log",
        DIGITS / "nnet1/final.nnet",
    ]
    return passes_in_kaldi(
        kaldi,
        convert_arguments=[f"--transition-model={DIGITS}/nnet1/final.mdl", *network_arguments],
        nnet3_options=["--use-priors"],
        tool="nnet-forward",
        tool_arguments=network_arguments,
        features=DIGITS / "sample/fbank_cmn.ark",
    )


def nnet2_digits_pass(kaldi):
    """The trained nnet2 recogniser, which is an acoustic model already."""
    model = DIGITS / "nnet2/final.mdl"
    return passes_in_kaldi(
        kaldi,
        convert_arguments=[model],
        nnet3_options=[],
        tool="nnet-am-compute",
        tool_arguments=["--apply-log", model],
        features=DIGITS / "sample/lda.ark",
    )


@dataclass
class Summary:
    """The results of one check on many jobs. Several jobs may have the same model."""

    jobs: int
    models: int
    failures: int = 0
    refused: dict[bytes, str] = field(default_factory=dict)
    """For each model that was refused, the name of one of its jobs."""
    worst_errors: dict[float, float] = field(default_factory=dict)
    """For each tolerance, the worst error among the jobs that passed it."""

    @property
    def converted(self):
        return self.models - len(self.refused)

    def show(self, title):
        errors = ", ".join(f"{error:.1e} of {limit:.0e}" for limit, error in sorted(self.worst_errors.items()))
        counts = f"{self.converted} of {self.models} models in {self.jobs} ways, {self.failures} failed"
        print(f"{title}: {counts}; worst {errors}")
        if len(self.refused) <= MAX_LISTED_REFUSALS:
            for name in sorted(self.refused.values()):
                print(f"    refused {name}")
        sys.stdout.flush()


def first_of_each(jobs, key):
    """Leaves out each job whose `key` an earlier one has."""
    distinct = {}
    for job in jobs:
        distinct.setdefault(key(job), job)
    return list(distinct.values())


def model_bytes(job):
    return job.model.read_bytes()


def timing_of(job):
    """Equal for two jobs that differ only in what they do to each row of the output."""
    options = [option for option in job.options if re.match("--(frame-sub|extra|feature|output|min)", option)]
    return replace(job, options=options).identity()


def run_check(title, check, jobs, pool):
    """Runs `check` on each distinct job, prints the failures and a summary, and returns the summary."""
    jobs = first_of_each(jobs, corpus.Job.identity)
    summary = Summary(jobs=len(jobs), models=len(first_of_each(jobs, model_bytes)))
    attempts = [pool.submit(check, job) for job in jobs]
    for job, attempt in zip(jobs, attempts, strict=True):
        outcome = attempt.exception() or attempt.result()
        limit = tolerance(job)
        if outcome is None:
            summary.refused.setdefault(model_bytes(job), job.name)
        elif isinstance(outcome, Exception) or outcome > limit:
            summary.failures += 1
            print(f"FAIL {job.name} {' '.join(job.options)}: {outcome}")
        else:
            summary.worst_errors[limit] = max(summary.worst_errors.get(limit, 0), outcome)
    summary.show(title)
    return summary


def check_onnx_forms(source, jobs, pool, has_all_forms=lambda job: True):
    """Checks each job's plain ONNX file, and the other forms of those that `has_all_forms` picks.

    It returns the summary of each form.
    """
    references = {}
    summaries = {"plain": run_check(f"{source}, ONNX", partial(check_onnx, references), jobs, pool)}
    # These forms differ only in how they treat time, which few options affect.
    converted = first_of_each([job for job in jobs if has_all_forms(job) and job.identity() in references], timing_of)

    together = partial(feeding.run_streams_together, chunk_sizes=[0, *FRAME_CHUNKS])
    checks = {
        "lengths": partial(check_lengths, references),
        "streams together": partial(check_streaming, references, ["--streaming", "--lengths"], together),
    }
    # A single stream takes the same way through the file, so these few models are enough for it.
    if source == "testdata":
        alone = partial(feeding.run_streams, chunk_sizes=FRAME_CHUNKS)
        checks["single streams"] = partial(check_streaming, references, ["--streaming"], alone)
    for form, check in checks.items():
        summaries[form] = run_check(f"{source}, ONNX with {form}", check, converted, pool)
    return summaries


def is_realistic(job):
    """Whether a model of testdata is trained, or built like a trained one. Conformance cases cover the others' parts."""
    return re.search("digits|tdnn|lstm|sad|xvector", job.name) is not None


def count_failures(summaries):
    return sum(summary.failures for summary in summaries.values())


def check_other_formats(source, jobs, nnet3_compute, pool):
    """Checks safetensors and nnet3 on the jobs that they apply to. Returns the number of failures."""
    networks = [job for job in jobs if "gmm" not in job.tool]
    # The weights do not depend on the options, so one job for each model is enough.
    weights = run_check(f"{source}, safetensors", check_safetensors, first_of_each(networks, model_bytes), pool)
    older_networks = [job for job in networks if "nnet3" not in job.tool]
    nnet3 = run_check(f"{source}, nnet3", partial(check_nnet3, nnet3_compute), older_networks, pool)
    return weights.failures + nnet3.failures


def check_without_kaldi(folder, pool):
    """Checks the models of testdata, and random ones. Returns the number of failures."""
    jobs = corpus.testdata_jobs(JEBENA)
    failures = count_failures(check_onnx_forms("testdata", jobs, pool, is_realistic))
    failures += check_other_formats("testdata", jobs, [JEBENA, "nnet3-compute"], pool)
    jobs = corpus.random_jobs(JEBENA, folder, RANDOM_NETWORKS)
    failures += count_failures(check_onnx_forms("random", jobs, pool))
    failures += not from_audio_passes(folder)
    return failures


def check_with_kaldi(folder, pool):
    """Checks the digit recognisers, and the models of the conformance cases. Returns the number of failures."""
    kaldi = corpus.conform.kaldi_programs()
    failures = [nnet1_digits_pass(kaldi), nnet2_digits_pass(kaldi)].count(False)

    case_folders = [corpus.CONFORMANCE]
    if SHARED.is_dir():
        case_folders += [SHARED / "conformance", SHARED / "models/digits"]
    else:
        print("SKIPPED the third parties' models: there is no ../shared")
    jobs = corpus.conformance_jobs(JEBENA, kaldi, case_folders, folder, pool)
    summaries = check_onnx_forms("conformance", jobs, pool)
    failures += count_failures(summaries)
    for form, min_share in [("plain", MIN_CONVERTED_SHARE), ("streams together", MIN_STREAMED_SHARE)]:
        share = summaries[form].converted / summaries[form].models
        if share < min_share:
            print(f"FAIL only {share:.1%} of the models convert to ONNX: {form}")
            failures += 1
    return failures + check_other_formats("conformance", jobs, [kaldi / "nnet3-compute"], pool)


def main():
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        failures = check_without_kaldi(Path(folder), pool)
        failures += check_with_kaldi(Path(folder), pool)
    return 1 if failures > 0 else 0


if __name__ == "__main__":
    sys.exit(main())
