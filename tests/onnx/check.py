"""Holds `jebena convert` to ONNX Runtime, to the safetensors package and to Kaldi's nnet3-compute.

    check.py JEBENA

It takes the models of testdata, random ones, and those that the cases in ../shared compute with.
"""

import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import safetensors.numpy
from corpus import ROOT, WHOLE, own_jobs, random_jobs, read_table, recorded_jobs, table

JEBENA = Path(sys.argv[1]).resolve()
SHARED = ROOT.parent / "shared"
LENGTHS = (1, 2, 3, 4, 11, 40, 123)
BATCH = 2
RANDOM_NETWORKS = 150
# This LSTM doubles a rounding error every few frames, so that Kaldi and jebena, too, part after some thirty.
CHAOTIC, CHAOTIC_LENGTHS = "lstm_5-8-16_T20_S3_delay1", (1, 2, 3, 4, 11)
# nnet1's log(x + 1e-20) becomes log(max(x, 1e-20)) in nnet3, which shows only below this.
LEAST_LOG = -35
LEAST_CONVERTED = 0.98


def run(*command, stdin=b""):
    outcome = subprocess.run(command, input=stdin, capture_output=True, check=False)
    assert outcome.returncode == 0, outcome.stderr.decode(errors="replace")[-400:]
    return outcome.stdout


def convert(options, model, excuse):
    """The converted file and the log. A refusal must name a component and give the excuse, and has no file."""
    outcome = subprocess.run([JEBENA, "convert", *options, model, "-"], capture_output=True, check=False)
    log = outcome.stderr.decode()
    assert outcome.returncode == 0 or (excuse in log and ", component " in log and not outcome.stdout), log
    return outcome.stdout, log


def distance(got, wanted):
    assert got.shape == wanted.shape, f"the shape is {got.shape}, not {wanted.shape}"
    with np.errstate(invalid="ignore"):
        agrees = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
        return np.nan_to_num(np.where(agrees, 0, abs(got - wanted) / (1 + abs(wanted))), nan=np.inf).max(initial=0)


def utterances(job, length, count):
    frames = np.arange(count * length) + length
    return job.features.take(frames, axis=0, mode="wrap").reshape(count, length, -1)


def tolerance(job):
    """Trained models are the ones over 100 kB."""
    model = job.model.read_bytes()
    return 1e-3 if len(model) > 100_000 or b"<OutputStddevs> T" in model else 1e-4


def in_onnx_runtime(job):
    is_xvector = "xvector" in job.tool
    model, _ = convert(["--to=onnx", *job.options] + ["--xvector"] * is_xvector, job.model, "stays random")
    if not model:
        return None
    onnx.checker.check_model(model, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, settings)
    about = session.get_modelmeta().custom_metadata_map
    nodes = onnx.load_from_string(model).graph.node
    assert any(node.op_type == "Scan" for node in nodes) == (about["recurrent"] == "true")
    ivectors = np.random.default_rng(1).standard_normal((BATCH, int(about["ivector_dim"])), "f4")
    # The tool fails on an utterance that leaves no frame to pool.
    needed = int(about["left_context"]) + int(about["right_context"]) + 1 if is_xvector else 0
    lengths = CHAOTIC_LENGTHS if CHAOTIC in job.name else LENGTHS
    lengths = [length for length in lengths if max(length, int(about.get("min_chunk_size", 0))) >= needed]
    batches = [utterances(job, length, BATCH) for length in lengths]
    with tempfile.NamedTemporaryFile() as file:
        file.write(table(list(ivectors) * len(batches)))
        file.flush()
        options = job.options + [WHOLE] * ("nnet3" in job.tool) + [f"--ivectors=ark:{file.name}"] * bool(ivectors.size)
        features = table([features for batch in batches for features in batch])
        wanted = read_table(
            run(JEBENA, job.tool, "--num-threads=1", *options, job.model, "ark:-", "ark:-", stdin=features)
        )
    worst = 0
    for index, batch in enumerate(batches):
        [got] = session.run(["output"], {"features": batch} | ({"ivector": ivectors} if ivectors.size else {}))
        worst = max(worst, distance(got, np.stack(wanted[BATCH * index :][:BATCH])))
    return worst


def through_safetensors(job):
    """Unchanged weights give the plain copy, and changed ones come back out as they went in."""
    weights = safetensors.numpy.load(run(JEBENA, "convert", "--to=safetensors", job.model, "-"))
    with_weights = [JEBENA, "convert", "--weights=/dev/stdin", job.model, "-"]
    copy = run(JEBENA, "convert", "--to=kaldi", job.model, "-")
    assert run(*with_weights, stdin=safetensors.numpy.save(weights)) == copy, "the copy differs"
    changed = {name: values * np.float32(0.5) + np.float32(0.25) for name, values in weights.items()}
    model = run(*with_weights, stdin=safetensors.numpy.save(changed))
    back = safetensors.numpy.load(run(JEBENA, "convert", "--to=safetensors", "-", "-", stdin=model))
    return max((distance(back[name], values) for name, values in changed.items()), default=0)


def as_nnet3(job, nnet3_compute):
    options = [option for option in job.options if not option.startswith("--divide-by-priors")]
    model, log = convert(["--to=nnet3", *options], job.model, "no nnet3 form")
    if not model:
        return None
    options += ["--apply-log"] * (job.tool == "nnet-am-compute")
    features = table(utterances(job, 123, 1))
    [wanted] = read_table(
        run(JEBENA, job.tool, "--num-threads=1", *options, job.model, "ark:-", "ark:-", stdin=features)
    )
    with tempfile.NamedTemporaryFile() as file:
        file.write(model)
        file.flush()
        [got] = read_table(run(*nnet3_compute, WHOLE, file.name, "ark:-", "ark:-", stdin=features))
    if job.tool == "nnet-forward" and any(option.startswith("--apply-log") for option in options):
        got, wanted = np.maximum(got, LEAST_LOG), np.maximum(wanted, LEAST_LOG)
    inner = slice(45, -45) if "will differ" in log else slice(None)
    return distance(got[inner], wanted[inner])


def digits_in_kaldi(kaldi):
    """As acoustic models, with Kaldi on both sides. Returns the number of failures."""
    digits, failures = SHARED / "models/digits", 0
    nnet1 = [f"--feature-transform={digits}/nnet1/final.feature_transform", "--apply-log"]
    nnet1 += [f"--class-frame-counts={digits}/nnet1/ali_train_pdf.counts", digits / "nnet1/final.nnet"]
    nnet2 = [digits / "nnet2/final.mdl"]
    for source, original, options, features in [
        (
            [f"--transition-model={digits}/nnet1/final.mdl", *nnet1],
            ["nnet-forward", *nnet1],
            ["--use-priors"],
            "fbank_cmn",
        ),
        (nnet2, ["nnet-am-compute", "--apply-log", *nnet2], [], "lda"),
    ]:
        model, tables = (
            run(JEBENA, "convert", "--to=nnet3", *source, "-"),
            [f"ark:{digits}/sample/{features}.ark", "ark:-"],
        )
        got = read_table(run(kaldi / "nnet3-compute", *options, "-", *tables, stdin=model))
        worst = max(map(distance, got, read_table(run(kaldi / original[0], *original[1:], *tables))))
        failures += worst > 1e-3
        print(f"{'FAIL ' * int(worst > 1e-3)}digits, nnet3-compute against {original[0]}: worst {worst:.1e} of 1e-03")
    return failures


def hold(title, check, jobs, pool):
    """Returns the share of the models that were converted, and the number of failures."""

    jobs = list({job.identity(): job for job in reversed(jobs)}.values())
    failures, refused, worst = 0, {}, Counter()
    for job, attempt in [(job, pool.submit(check, job)) for job in jobs]:
        outcome = attempt.exception() or attempt.result()
        if outcome is None:
            refused[job.model.read_bytes()] = job.name
        elif isinstance(outcome, Exception) or outcome > tolerance(job):
            failures += 1
            print(f"FAIL {job.name} {' '.join(job.options)}: {outcome}")
        else:
            worst[tolerance(job)] = max(worst[tolerance(job)], outcome)
    models = len({job.model.read_bytes() for job in jobs})
    errors = ", ".join(f"{error:.1e} of {limit:.0e}" for limit, error in sorted(worst.items()))
    print(f"{title}: {models - len(refused)} of {models} models in {len(jobs)} ways, {failures} failed; worst {errors}")
    print("".join(f"    refused {name}\n" for name in sorted(refused.values())), end="", flush=True)
    return 1 - len(refused) / models, failures


def hold_all(source, jobs, nnet3_compute, pool):
    share, failures = hold(f"{source}, ONNX", in_onnx_runtime, jobs, pool)
    jobs = [job for job in jobs if "gmm" not in job.tool]
    models = list({job.model.read_bytes(): job for job in jobs}.values())
    failures += hold(f"{source}, safetensors", through_safetensors, models, pool)[1]
    older = [job for job in jobs if "nnet3" not in job.tool]
    failures += hold(f"{source}, nnet3", lambda job: as_nnet3(job, nnet3_compute), older, pool)[1]
    return share, failures


def main():
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2) as pool:
        _, failures = hold_all("testdata", list(own_jobs(JEBENA)), [JEBENA, "nnet3-compute"], pool)
        jobs = list(random_jobs(JEBENA, Path(folder), RANDOM_NETWORKS))
        failures += hold("random, ONNX", in_onnx_runtime, jobs, pool)[1]
        if not SHARED.is_dir():
            print("SKIPPED the conformance models and Kaldi's nnet3-compute: there is no ../shared")
            return failures > 0
        kaldi = Path(run(SHARED / "tools/kaldi-prefix").decode().strip(), "bin")
        failures += digits_in_kaldi(kaldi)
        jobs = recorded_jobs(JEBENA, kaldi, [SHARED / "conformance", SHARED / "models/digits"], Path(folder), pool)
        share, more_failures = hold_all("conformance", jobs, [kaldi / "nnet3-compute"], pool)
    if share < LEAST_CONVERTED:
        print(f"FAIL only {share:.1%} of the models convert to ONNX")
    return bool(failures + more_failures > 0 or share < LEAST_CONVERTED)


if __name__ == "__main__":
    sys.exit(main())
