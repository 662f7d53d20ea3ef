"""Compares `jebena.torch.load` with `jebena.load`, on the models and within the tolerances of tests/onnx/check.py.

every_model.py JEBENA
"""

import sys
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jebena
import numpy as np
import torch

sys.path.append(str(Path(__file__).resolve().parents[1] / "onnx"))
import corpus

import check

RANDOM_NETWORKS = 50


def load_options(job):
    """The keywords with which `jebena.load` does what the job's tool does on one chunk."""
    options = {"num_threads": 1}
    for option in job.options:
        name, equals_sign, value = option.removeprefix("--").partition("=")
        options[name.replace("-", "_")] = value if equals_sign else True
    if "xvector" in job.tool:
        options["xvector"] = True
    elif "nnet3" in job.tool:
        options["frames_per_chunk"] = 100_000
    return options


def copy_tool(info):
    is_acoustic = bool(info.phones)
    return {
        "gmm": "gmm-copy",
        "nnet1": "nnet-copy",
        "nnet2": "nnet-am-copy" if is_acoustic else "raw-nnet-copy",
        "nnet3": "nnet3-am-copy" if is_acoustic else "nnet3-copy",
    }[info.family]


def lengths_to_compare(job, info, options):
    least_frames = options.get("min_chunk_size", 100)
    metadata = {"left_context": info.left_context, "right_context": info.right_context, "min_chunk_size": least_frames}
    return check.lengths_to_compare(job, metadata)


def make_ivectors(info, count):
    if info.ivector_dim == 0:
        return None
    return np.random.default_rng(1).standard_normal((count, info.ivector_dim), "f4")


def compute(model, utterances):
    ivectors = make_ivectors(model.info, len(utterances))
    return model(list(utterances), None if ivectors is None else list(ivectors))


def error_of_batch(module, model, batch):
    with torch.no_grad():
        got = module(batch, make_ivectors(model.info, len(batch)))
    return check.worst_error(got.numpy(), np.stack(compute(model, batch)))


def error_of_padded_batch(module, model, utterances):
    """Also checks that the padding spoils no gradient."""
    tensors = [torch.from_numpy(utterance) for utterance in utterances]
    padded = torch.nn.utils.rnn.pad_sequence(tensors, batch_first=True, padding_value=np.nan)
    got = module(padded, make_ivectors(model.info, len(utterances)), [len(tensor) for tensor in tensors])
    worst = 0
    for rows, wanted in zip(got.detach().numpy(), compute(model, utterances), strict=True):
        worst = max(worst, check.worst_error(rows[: len(wanted)], wanted))
        assert not rows[len(wanted) :].any(), "the rows after an utterance are not zeros"

    if list(module.parameters()) and got.isfinite().all():
        got.sum().backward()
        for name, parameter in module.named_parameters():
            assert parameter.grad is not None, f"no gradient reaches {name}"
            assert parameter.grad.isfinite().all(), f"the gradient of {name} is not finite"
    return worst


def change_weights(module):
    """Changes each parameter and each buffer. What is positive stays so, as a variance or a prior must."""
    generator = torch.Generator().manual_seed(0)
    for tensor in module.state_dict().values():
        if tensor.isfinite().all():
            tensor *= 0.9 + 0.2 * torch.rand(tensor.shape, generator=generator)
            tensor += 0.01 * torch.rand(tensor.shape, generator=generator) * (tensor == 0)


def check_module(job):
    """Returns the worst error, or None if the model stays random and is refused."""
    options = load_options(job)
    try:
        module = jebena.torch.load(job.model, **options)
    except ValueError as error:
        assert "stays random" in str(error) and ", component " in str(error), error
        return None
    model = jebena.load(job.model, **options)
    if model.info.family != "gmm":
        assert set(module.state_dict()) == set(model.weights())

    batches = [
        check.make_batch(job, length, check.BATCH_SIZE) for length in lengths_to_compare(job, model.info, options)
    ]
    errors = [error_of_batch(module, model, batch) for batch in batches]
    errors.append(error_of_padded_batch(module, model, [batch[0] for batch in batches]))

    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "saved")
        module.save(saved)
        assert saved.read_bytes() == check.run(check.JEBENA, copy_tool(model.info), job.model, "-"), "the copy differs"
        # This fails if the module has taken any weight for a constant, or for another weight.
        change_weights(module)
        module.save(saved)
        errors.append(error_of_batch(module, jebena.load(saved, **options), batches[len(batches) // 2]))
    return max(errors)


def main():
    warnings.filterwarnings("ignore", category=UserWarning, module="__main__")
    case_folders = [corpus.CONFORMANCE]
    if check.SHARED.is_dir():
        case_folders += [check.SHARED / "conformance", check.SHARED / "models/digits"]
    else:
        print("SKIPPED the third parties' models: there is no ../shared")
    kaldi = corpus.conform.kaldi_programs()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ThreadPoolExecutor(2) as pool:
            conformance = corpus.conformance_jobs(check.JEBENA, kaldi, case_folders, folder, pool)
        covered = set(map(check.model_bytes, conformance))
        others = [job for job in corpus.testdata_jobs(check.JEBENA) if check.model_bytes(job) not in covered]
        others += corpus.random_jobs(check.JEBENA, folder, RANDOM_NETWORKS)
        # The interpreter runs the modules, so a second thread would gain nothing.
        with ThreadPoolExecutor(1) as pool:
            summaries = [
                check.run_check("conformance, PyTorch", check_module, conformance, pool),
                check.run_check("other testdata and random, PyTorch", check_module, others, pool),
            ]
    return 1 if any(summary.failures for summary in summaries) else 0


if __name__ == "__main__":
    sys.exit(main())
