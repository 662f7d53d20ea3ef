"""Adapts a model to a bad channel: aligns with jebena, fine-tunes in PyTorch, saves, and decodes.

    python3 examples/adapt_with_pytorch.py testdata/digits/chain DATA_DIR OUT_DIR

The model is an nnet3 one in a Vosk or Kaldi online folder. DATA_DIR is a Kaldi data directory of clean speech at its
sample rate, whose `text` has only words of the model. Every other utterance is kept for the test.

OUT_DIR gets `model`, which is the folder with a new final.mdl, and `test`, a data directory of the spoilt test speech.
"""

import argparse
import shutil
import wave
from dataclasses import dataclass
from pathlib import Path

import jebena
import jebena.torch
import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.utils.rnn import pad_sequence

# The channel: the band of a telephone, and white noise.
BAND_HZ = (300, 3400)
SIGNAL_TO_NOISE_DB = 10
# Each training utterance is heard with this many different noises, so that the model cannot learn one by heart.
NOISES = 4

BATCH_SIZE = 8
LEARNING_RATE = 1e-3
# The label of the frames that only pad a batch.
PADDING = -100

Samples = NDArray[np.float32]


@dataclass
class Example:
    features: torch.Tensor
    ivectors: NDArray[np.float32] | None
    """Online i-vectors, if the model takes any."""
    pdfs: torch.Tensor
    """The column of the output that should win, for each of its rows."""


def spoil(samples: Samples, sample_rate: int, rng: np.random.Generator) -> Samples:
    """The samples as they come out of the channel."""
    noise_level = samples.std() * 10 ** (-SIGNAL_TO_NOISE_DB / 20)
    spectrum = np.fft.rfft(samples + rng.normal(0, noise_level, len(samples)))
    frequencies = np.fft.rfftfreq(len(samples), 1 / sample_rate)
    spectrum[(frequencies < BAND_HZ[0]) | (frequencies > BAND_HZ[1])] = 0
    return np.fft.irfft(spectrum, len(samples)).round().clip(-32768, 32767).astype(np.float32)


def make_examples(folder: Path, data: jebena.DataDir, keys: list[str], rng: np.random.Generator) -> list[Example]:
    """Aligns the clean speech, on which the model does well. The channel moves nothing in time, so the labels hold."""
    model = jebena.load(folder)
    aligner = jebena.Aligner(folder)
    examples = []
    for key in keys:
        clean, rate = data.read_wave(key)
        alignment = aligner.align(clean, rate, data[key].text or "")
        pdfs = torch.from_numpy(model.pdfs_of(alignment.transition_ids)).long()
        for _ in range(NOISES):
            samples = spoil(clean, rate, rng)
            features = torch.from_numpy(model.features(samples, rate))
            examples.append(Example(features, model.ivectors(samples, rate), pdfs))
    return examples


def fine_tune(module: jebena.torch.Module, examples: list[Example], steps: int, rng: np.random.Generator) -> None:
    """Minimises the cross-entropy between the network's output and the alignments."""
    optimizer = torch.optim.Adam(module.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=1, end_factor=0, total_iters=steps)
    for step in range(steps):
        batch = [examples[index] for index in rng.integers(len(examples), size=BATCH_SIZE)]
        features = pad_sequence([example.features for example in batch], batch_first=True)
        pdfs = pad_sequence([example.pdfs for example in batch], batch_first=True, padding_value=PADDING)
        lengths = [len(example.features) for example in batch]
        # A decoder's i-vector changes as the utterance goes on, so training takes one of any moment.
        ivectors = [rng.choice(example.ivectors) for example in batch if example.ivectors is not None]

        scores = module(features, np.stack(ivectors) if ivectors else None, lengths)
        loss = torch.nn.functional.cross_entropy(scores.flatten(0, 1), pdfs.flatten(), ignore_index=PADDING)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.2f}")


def write_spoilt(data: jebena.DataDir, keys: list[str], folder: Path, rng: np.random.Generator) -> jebena.DataDir:
    """Makes a data directory of these utterances, as they come out of the channel."""
    folder.mkdir(parents=True)
    with open(folder / "wav.scp", "w") as script, open(folder / "text", "w") as text:
        for number, key in enumerate(keys):
            clean, rate = data.read_wave(key)
            path = folder.resolve() / f"{number}.wav"
            with wave.open(str(path), "wb") as audio:
                audio.setparams((1, 2, rate, 0, "NONE", ""))
                audio.writeframes(spoil(clean, rate, rng).astype("<i2").tobytes())
            print(key, path, file=script)
            print(key, data[key].text or "", file=text)
    return jebena.read_data_dir(folder)


def edit_distance(said: list[str], heard: list[str]) -> int:
    distances = list(range(len(heard) + 1))
    for said_word in said:
        above, distances = distances, [distances[0] + 1]
        for index, heard_word in enumerate(heard):
            distances.append(min(above[index] + (said_word != heard_word), above[index + 1] + 1, distances[-1] + 1))
    return distances[-1]


def word_errors(folder: Path, data: jebena.DataDir) -> int:
    recognizer = jebena.Recognizer(folder)
    errors = 0
    for key, utterance in data.items():
        samples, _ = data.read_wave(key)
        heard = " ".join(result.text for result in recognizer.transcribe(samples))
        errors += edit_distance((utterance.text or "").split(), heard.split())
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--steps", type=int, default=300, help="a step takes about 0.2 s on one core")
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)

    data = jebena.read_data_dir(arguments.data)
    keys = list(data)
    test = write_spoilt(data, keys[1::2], arguments.out / "test", rng)
    examples = make_examples(arguments.model, data, keys[0::2], rng)

    # A folder subtracts any priors from its output, but the loss is about the network's own posteriors.
    network = next(arguments.model.rglob("final.mdl")).relative_to(arguments.model)
    subsampling = jebena.load(arguments.model).info.frame_subsampling_factor
    module = jebena.torch.load(arguments.model / network, frame_subsampling_factor=subsampling)
    fine_tune(module, examples, arguments.steps, rng)
    adapted = shutil.copytree(arguments.model, arguments.out / "model")
    module.save(adapted / network)

    words = sum(len((utterance.text or "").split()) for utterance in test.values())
    print(f"errors in {words} words: {word_errors(arguments.model, test)} before, {word_errors(adapted, test)} after")


if __name__ == "__main__":
    main()
