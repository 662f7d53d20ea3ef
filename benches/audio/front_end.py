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
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DIGITS = ROOT / "testdata/digits"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "jebena", "audio")
RECORDINGS = 20
REPEATS = 10  # how many utterances share each recording
SPEECH_RATE = 8000  # of the sample speech, in Hz

# Parts of the command lines.
MFCC_8K = "--config=chain/conf/mfcc.conf"
MFCC_16K = f"{MFCC_8K} --sample-frequency=16000 --high-freq=-400"
IVECTORS = "ivector-extract-online2 --config=chain/conf/ivector_extractor.conf"
LARGE_EXTRACTOR = "--diag-ubm=large.dubm --ivector-extractor=large.ie"
NETWORK = (
    "nnet3-compute --use-gpu=no --frame-subsampling-factor=3 --online-ivectors=ark:ivectors.ark "
    "--online-ivector-period=10 chain/final.mdl"
)


@dataclass
class Workload:
    kaldi: list[str]  # Kaldi's commands, run one after another
    ours: str | None = None  # jebena's command, if it differs from Kaldi's first


def score(options: str) -> Workload:
    """Audio to scores, which takes three of Kaldi's tools and one of ours."""
    tools = [
        f"compute-mfcc-feats {MFCC_8K} {options} scp:8000.scp ark:mfcc.ark",
        f"{IVECTORS} --num-threads=1 ark:spk2utt ark,s,cs:mfcc.ark ark:ivectors.ark",
        f"{NETWORK} ark:mfcc.ark ark:/dev/null",
    ]
    return Workload(tools, f"score {options} chain scp:8000.scp ark:/dev/null")


WORKLOADS = {
    "mfcc-8k": Workload([f"compute-mfcc-feats {MFCC_8K} scp:8000.scp ark:/dev/null"]),
    "mfcc-16k": Workload([f"compute-mfcc-feats {MFCC_16K} scp:16000.scp ark:/dev/null"]),
    "mfcc-16k-dither": Workload([f"compute-mfcc-feats {MFCC_16K} --dither=1 scp:16000.scp ark:/dev/null"]),
    "mfcc-resampled": Workload([f"compute-mfcc-feats {MFCC_8K} scp:16000.scp ark:/dev/null"]),
    "ivectors": Workload([f"{IVECTORS} --num-threads=1 ark:spk2utt ark,s,cs:feats.ark ark:/dev/null"]),
    "ivectors-large": Workload(
        [f"{IVECTORS} --num-threads=1 {LARGE_EXTRACTOR} ark:spk2utt ark,s,cs:feats.ark ark:/dev/null"]
    ),
    "score": score(""),
    "score-dither": score("--dither=1"),
}


def run(commands: list[str]) -> float:
    """Runs commands in the cache folder, and returns the seconds that they took together."""
    start = time.perf_counter()
    for command in commands:
        done = subprocess.run(command.split(), cwd=CACHE, stderr=subprocess.PIPE, text=True, check=False)
        if done.returncode:
            sys.exit(f"{command} failed: {done.stderr[-300:]}")
    return time.perf_counter() - start


def read_speech() -> Sequence[int]:
    """The samples of all the sample speech, joined."""
    speech = array("h")
    for path in sorted(DIGITS.glob("sample/*.wav")):
        with wave.open(str(path)) as sample:
            speech.frombytes(sample.readframes(sample.getnframes()))
    return speech


def make_recording(speech: Sequence[int], rate: int, number: int) -> bytes:
    """The speech at a random speed and level, over a little noise. The first lasts 2 seconds and the last 10."""
    rng = random.Random(number)
    seconds = 2 + 8 * number / (RECORDINGS - 1)
    step = rng.uniform(0.8, 1.25) * SPEECH_RATE / rate
    level = rng.uniform(0.2, 0.9)
    samples = array("h")
    for index in range(int(rate * seconds)):
        voice = speech[int(index * step) % len(speech)]
        noise = rng.uniform(-40, 40)
        samples.append(int(level * voice + noise))
    return samples.tobytes()


def write_audio(rate: int, keys: list[str]) -> None:
    """Writes the recordings at one sample rate, and a script file that deals them out to the keys."""
    speech = read_speech()
    for number in range(RECORDINGS):
        with wave.open(str(CACHE / f"{rate}-{number}.wav"), "w") as out:
            out.setnchannels(1)
            out.setsampwidth(2)
            out.setframerate(rate)
            out.writeframes(make_recording(speech, rate, number))
    lines = [f"{key} {rate}-{index % RECORDINGS}.wav\n" for index, key in enumerate(keys)]
    (CACHE / f"{rate}.scp").write_text("".join(lines))


def build() -> None:
    """Writes the audio, and has Kaldi make its features and an extractor of 512 Gaussians and 100 dimensions."""
    keys = [f"u{index:04}" for index in range(RECORDINGS * REPEATS)]
    (CACHE / "spk2utt").write_text("".join(f"{key} {key}\n" for key in keys))
    for rate in (8000, 16000):
        write_audio(rate, keys)
    run(
        [
            f"compute-mfcc-feats {MFCC_8K} scp:8000.scp ark:feats.ark",
            f"subset-feats --n={RECORDINGS} ark:feats.ark ark:few.ark",
            "apply-cmvn-online chain/ivector/global_cmvn.stats ark:few.ark ark:normalised.ark",
            "splice-feats --config=chain/ivector/splice.conf ark:normalised.ark ark:spliced.ark",
            "transform-feats chain/ivector/final.mat ark:spliced.ark ark:lda.ark",
            "gmm-global-init-from-feats --num-gauss=512 --num-iters=6 --min-gaussian-occupancy=1 ark:lda.ark large.dubm",
            "gmm-global-to-fgmm large.dubm large.ubm",
            "ivector-extractor-init --ivector-dim=100 --use-weights=false large.ubm large.ie",
        ]
    )


def set_up_environment(blas: str) -> None:
    """Puts jebena and Kaldi on PATH, and keeps both to one core."""
    kaldi_prefix = subprocess.check_output([ROOT / "scripts/kaldi-prefix", blas], text=True).strip()
    os.environ["PATH"] = f"{ROOT}/target/release:{kaldi_prefix}/bin:{os.environ['PATH']}"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["MKL_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def set_up_cache() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    model_link = CACHE / "chain"
    model_link.unlink(missing_ok=True)
    model_link.symlink_to(DIGITS / "chain")
    # `build` writes this file last.
    if not (CACHE / "large.ie").exists():
        build()


def race(name: str, workload: Workload, runs: int) -> None:
    """Prints the workload's row of the table."""
    our_command = f"jebena {workload.ours or workload.kaldi[0]}"
    kaldi_times = []
    our_times = []
    # The sides take turns, so that a slow spell of the machine falls on both.
    for _ in range(runs):
        kaldi_times.append(run(workload.kaldi))
        our_times.append(run([our_command]))
    kaldi = min(kaldi_times)
    ours = min(our_times)
    print(f"| {name} | {kaldi:.3f} s | {ours:.3f} s | **{kaldi / ours:.1f}** |", flush=True)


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
    set_up_environment(blas)
    set_up_cache()

    print(f"| workload | Kaldi ({blas}) | jebena | ratio |")
    print("| --- | --- | --- | --- |")
    for name, workload in WORKLOADS.items():
        if name in chosen:
            race(name, workload, args.runs)
    if "stream" in chosen:
        example = ROOT / "target/release/examples/stream_latency"
        subprocess.run([example, "chain", "8000-10.wav"], cwd=CACHE, check=True)


if __name__ == "__main__":
    main()
