#!/usr/bin/env python3
"""Times features, i-vectors and `jebena score` against real Kaldi on one core, and then an hour-long stream.

    cargo build --release --bins --example stream_latency
    benches/audio/front_end.py [WORKLOAD...]

Times are of whole processes. Needs micromamba to install Kaldi. The audio and the larger extractor are built once,
under the cache folder.
"""

import argparse
import os
import random
import subprocess
import sys
import time
import wave
from array import array
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "testdata/digits"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jebena", "audio")
RECORDINGS, REPEATS = 20, 10

NARROW = "--config=chain/conf/mfcc.conf"
WIDE = f"{NARROW} --sample-frequency=16000 --high-freq=-400"
IVECTORS = "ivector-extract-online2 --config=chain/conf/ivector_extractor.conf"
LARGE = "--diag-ubm=large.dubm --ivector-extractor=large.ie"
NETWORK = (
    "nnet3-compute --use-gpu=no --frame-subsampling-factor=3 --online-ivectors=ark:ivectors.ark "
    "--online-ivector-period=10 chain/final.mdl"
)


@dataclass
class Workload:
    kaldi: list[str]
    # If it is not Kaldi's one command.
    ours: str | None = None


def score(options: str) -> Workload:
    tools = [
        f"compute-mfcc-feats {NARROW} {options} scp:8000.scp ark:mfcc.ark",
        f"{IVECTORS} --num-threads=1 ark:spk2utt ark,s,cs:mfcc.ark ark:ivectors.ark",
        f"{NETWORK} ark:mfcc.ark ark:/dev/null",
    ]
    return Workload(tools, f"score {options} chain scp:8000.scp ark:/dev/null")


WORKLOADS = {
    "mfcc-8k": Workload([f"compute-mfcc-feats {NARROW} scp:8000.scp ark:/dev/null"]),
    "mfcc-16k": Workload([f"compute-mfcc-feats {WIDE} scp:16000.scp ark:/dev/null"]),
    "mfcc-16k-dither": Workload([f"compute-mfcc-feats {WIDE} --dither=1 scp:16000.scp ark:/dev/null"]),
    "mfcc-resampled": Workload([f"compute-mfcc-feats {NARROW} scp:16000.scp ark:/dev/null"]),
    "ivectors": Workload([f"{IVECTORS} --num-threads=1 ark:spk2utt ark,s,cs:feats.ark ark:/dev/null"]),
    "ivectors-large": Workload([f"{IVECTORS} --num-threads=1 {LARGE} ark:spk2utt ark,s,cs:feats.ark ark:/dev/null"]),
    "score": score(""),
    "score-dither": score("--dither=1"),
}


def seconds(commands: list[str]) -> float:
    start = time.perf_counter()
    for command in commands:
        done = subprocess.run(command.split(), cwd=CACHE, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{command} failed: {done.stderr[-300:]}")
    return time.perf_counter() - start


def write_audio(rate: int, keys: list[str]) -> None:
    """The sample speech at many speeds and levels, over a little noise, in utterances of 2 to 10 seconds."""
    speech = array("h")
    for path in sorted(DIGITS.glob("sample/*.wav")):
        with wave.open(str(path)) as sample:
            speech.frombytes(sample.readframes(sample.getnframes()))
    for recording in range(RECORDINGS):
        rng, length = random.Random(recording), int(rate * (2 + 8 * recording / (RECORDINGS - 1)))
        step, level = rng.uniform(0.8, 1.25) * 8000 / rate, rng.uniform(0.2, 0.9)
        samples = (level * speech[int(at * step) % len(speech)] + rng.uniform(-40, 40) for at in range(length))
        with wave.open(str(CACHE / f"{rate}-{recording}.wav"), "w") as out:
            out.setparams((1, 2, rate, 0, "NONE", ""))
            out.writeframes(array("h", map(int, samples)).tobytes())
    lines = (f"{key} {rate}-{index % RECORDINGS}.wav\n" for index, key in enumerate(keys))
    (CACHE / f"{rate}.scp").write_text("".join(lines))


def build() -> None:
    keys = [f"u{index:04}" for index in range(RECORDINGS * REPEATS)]
    (CACHE / "spk2utt").write_text("".join(f"{key} {key}\n" for key in keys))
    for rate in (8000, 16000):
        write_audio(rate, keys)
    seconds(
        [
            f"compute-mfcc-feats {NARROW} scp:8000.scp ark:feats.ark",
            f"subset-feats --n={RECORDINGS} ark:feats.ark ark:few.ark",
            "apply-cmvn-online chain/ivector/global_cmvn.stats ark:few.ark ark:normalised.ark",
            "splice-feats --config=chain/ivector/splice.conf ark:normalised.ark ark:spliced.ark",
            "transform-feats chain/ivector/final.mat ark:spliced.ark ark:lda.ark",
            "gmm-global-init-from-feats --num-gauss=512 --num-iters=6 --min-gaussian-occupancy=1 ark:lda.ark large.dubm",
            "gmm-global-to-fgmm large.dubm large.ubm",
            "ivector-extractor-init --ivector-dim=100 --use-weights=false large.ubm large.ie",
        ]
    )


def main() -> None:
    names = [*WORKLOADS, "stream"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=", ".join(names))
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    chosen = args.workloads or names
    if not set(chosen) <= set(names):
        parser.error(f"the workloads are {', '.join(names)}")

    blas = "mkl" if "GenuineIntel" in Path("/proc/cpuinfo").read_text() else "openblas"
    prefix = subprocess.check_output([ROOT / "scripts/kaldi-prefix", blas], text=True).strip()
    os.environ["PATH"] = f"{ROOT}/target/release:{prefix}/bin:{os.environ['PATH']}"
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    CACHE.mkdir(parents=True, exist_ok=True)
    (CACHE / "chain").unlink(missing_ok=True)
    (CACHE / "chain").symlink_to(DIGITS / "chain")
    if not (CACHE / "large.ie").exists():
        build()

    print(f"| workload | Kaldi ({blas}) | jebena | ratio |\n|" + " --- |" * 4)
    for name, workload in WORKLOADS.items():
        if name in chosen:
            ours = [f"jebena {workload.ours or workload.kaldi[0]}"]
            # The sides take turns, so that a slow spell of the machine falls on both.
            rounds = [(seconds(workload.kaldi), seconds(ours)) for _ in range(args.runs)]
            kaldi, jebena = (min(side) for side in zip(*rounds, strict=True))
            print(f"| {name} | {kaldi:.3f} s | {jebena:.3f} s | **{kaldi / jebena:.1f}** |", flush=True)
    if "stream" in chosen:
        example = ROOT / "target/release/examples/stream_latency"
        subprocess.run([example, "chain", "8000-10.wav"], cwd=CACHE, check=True)


if __name__ == "__main__":
    main()
