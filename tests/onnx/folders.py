"""Model folders without i-vectors, and their audio, for `convert --from-audio`."""

import wave

import corpus
import numpy as np

DIGITS = corpus.ROOT / "testdata/digits"
SAMPLE_RATE = 8000
# The samples of each utterance. With the default frames, 200 give the first and 280 the second.
SAMPLE_COUNTS = (45, 199, 200, 279, 280, 1234, 9000)

# The kind of features, their columns, and their options. Together they set each option that changes a step.
FRONT_ENDS = [
    ("mfcc", 13, ""),
    ("mfcc", 13, "--snip-edges=false --htk-compat --raw-energy=false --energy-floor=3000 --vtln-warp=0.9"),
    ("mfcc", 9, "--num-ceps=9 --use-energy=false --htk-compat --cepstral-lifter=0 --round-to-power-of-two=false"),
    ("fbank", 24, "--use-energy --use-power=false --window-type=hamming --remove-dc-offset=false"),
    ("fbank", 24, "--use-energy --htk-compat --use-log-fbank=false --preemphasis-coefficient=0 --frame-shift=7.9"),
    ("fbank", 23, "--snip-edges=false --frame-length=16 --frame-shift=40"),
]


def write_folder(folder, kind, options, model):
    """A Kaldi online folder with the bytes `model`."""
    (folder / "conf").mkdir(parents=True)
    (folder / "final.mdl").write_bytes(model)
    (folder / "conf/online.conf").write_text(f"--feature-type={kind}\n--{kind}-config=conf/features.conf\n")
    lines = [f"--sample-frequency={SAMPLE_RATE}", "--dither=0", *options.split()]
    (folder / "conf/features.conf").write_text("\n".join(lines) + "\n")
    return folder


def splicing_network(dim):
    """An nnet3 network that gives three frames side by side, so that its output shows the features themselves."""
    descriptor = "Append(Offset(input, -2), input, Offset(input, 1))"
    nodes = f"input-node name=input dim={dim}\noutput-node name=output input={descriptor}\n"
    return f"<Nnet3> \n{nodes}\n<NumComponents> 0 </Nnet3> ".encode()


def make_folders(parent):
    return [
        write_folder(parent / f"{kind}{number}", kind, options, splicing_network(dim))
        for number, (kind, dim, options) in enumerate(FRONT_ENDS)
    ]


def speech():
    """An utterance of each length, cut from a recording."""
    with wave.open(str(DIGITS / "sample/sample1.wav")) as recording:
        samples = np.frombuffer(recording.readframes(recording.getnframes()), "<i2")
    return [samples[-count:].astype("f4") for count in SAMPLE_COUNTS]


def write_waves(parent, utterances):
    """Writes the utterances, and returns the script file that lists them."""
    lines = []
    for number, samples in enumerate(utterances):
        path = parent / f"{number}.wav"
        with wave.open(str(path), "wb") as recording:
            recording.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            recording.writeframes(samples.astype("<i2").tobytes())
        lines.append(f"u{number} {path}\n")
    script = parent / "wav.scp"
    script.write_text("".join(lines))
    return script
