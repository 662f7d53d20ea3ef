"""Generates the task of `decode.py`, with Kaldi's tools.

It has 20,000 words, a trigram, a chain model with 3,362 biphone pdfs, a static graph of 3.6 million arcs, and a minute
and a half of noisy features for sentences of that language.
"""

import itertools
import math
import random
import struct
import subprocess
import sys
from array import array
from collections import Counter, defaultdict
from pathlib import Path

from workloads import tdnnf

WORDS = 20_000
CORPUS_WORDS = 1_500_000
UTTERANCES = 12
PHONES = 41
SILENCE = 1
VOWELS = range(2, 17)
CONSONANTS = range(17, 42)
PDFS = 2 * PHONES * PHONES  # a first and a later frame, for each phone after each phone
DIM = 40  # of the features
SPREAD = 0.2  # the distance between phones
NOISE = 0.6  # what blurs that distance
# Labels that follow the words.
BEGIN = WORDS + 1
END = WORDS + 2
BACKOFF = WORDS + 3

Words = tuple[int, ...]


def shell(line: str, folder: Path) -> str:
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-c", line], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{line} failed: {done.stderr[-600:]}")
    return done.stdout


def zipf(count: int, head: float) -> list[float]:
    """Cumulative weights that fall with the rank. A larger `head` makes the first ones more alike."""
    return list(itertools.accumulate(1 / (rank + head) for rank in range(count)))


def pronunciations(rng: random.Random) -> list[Words]:
    """Distinct strings of syllables, shorter for common words. Word n has entry n - 1."""
    vowels = zipf(len(VOWELS), 4)
    consonants = zipf(len(CONSONANTS), 5)
    found: dict[Words, None] = {}
    while len(found) < WORDS:
        phones: list[int] = []
        mean_syllables = 0.45 + 0.5 * math.log10(len(found) + 1)
        for _ in range(max(1, round(rng.gauss(mean_syllables, 0.6)))):
            phones += rng.choices(CONSONANTS, cum_weights=consonants, k=rng.choice((0, 1, 1, 1, 1, 2)))
            phones += rng.choices(VOWELS, cum_weights=vowels)
            phones += rng.choices(CONSONANTS, cum_weights=consonants, k=rng.choice((0, 1)))
        found[tuple(phones)] = None
    return list(found)


def sentences(rng: random.Random) -> list[Words]:
    """Text in which a word tends to follow what it has followed before."""
    common = zipf(WORDS, 2)
    text = []
    total = 0
    followers: defaultdict[Words, list[int]] = defaultdict(list)
    while total < CORPUS_WORDS:
        words = [BEGIN]
        for _ in range(rng.randint(6, 30)):
            after_two = followers[tuple(words[-2:])]
            after_one = followers[(words[-1],)]
            if after_two and rng.random() < 0.25:
                word = rng.choice(after_two)
            elif after_one and rng.random() < 0.35:
                word = rng.choice(after_one)
            else:
                word = 1 + rng.choices(range(WORDS), cum_weights=common)[0]
            after_two.append(word)
            after_one.append(word)
            words.append(word)
        text.append((*words, END))
        total += len(words)
    return text


def arpa(text: list[Words]) -> str:
    """An interpolated trigram with absolute discounts, less the trigrams that were seen once."""
    counts = [Counter(s[i : i + n] for s in text for i in range(len(s) - n + 1)) for n in (1, 2, 3)]
    counts[0].update((word,) for word in range(1, WORDS + 1))
    total = counts[0].total()
    orders = [{gram: count / total for gram, count in counts[0].items()}]
    backoff: defaultdict[Words, float] = defaultdict(lambda: 1.0)
    for n, least in ((1, 1), (2, 2)):
        kept = {gram: (count - 0.75) / counts[n - 1][gram[:-1]] for gram, count in counts[n].items() if count >= least}
        for gram, share in kept.items():
            backoff[gram[:-1]] -= share
        orders.append({gram: share + backoff[gram[:-1]] * orders[-1][gram[1:]] for gram, share in kept.items()})
    names = {BEGIN: "<s>", END: "</s>"}
    lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
    for n, grams in enumerate(orders, 1):
        lines.append(f"\n\\{n}-grams:")
        for gram, probability in grams.items():
            rest = f"\t{math.log10(backoff[gram]):.4f}" if gram in backoff else ""
            lines.append(f"{math.log10(probability):.4f}\t{' '.join(names.get(w, f'w{w}') for w in gram)}{rest}")
    return "\n".join([*lines, "\n\\end\\\n"])


def lexicon_fst(lexicon: list[Words]) -> str:
    """State 1 is between words, and state 2 comes before a silence. Two labels past the phones disambiguate."""
    prefixes = {phones[:n] for phones in lexicon for n in range(1, len(phones))}
    lines = ["0 1 0 0 0.693", "0 2 0 0 0.693", f"2 1 {SILENCE} 0", f"1 1 {PHONES + 1} {BACKOFF}", "1"]
    fresh = itertools.count(3)
    for word, phones in enumerate(lexicon, 1):
        inputs = (*phones, PHONES + 2) if phones in prefixes else phones
        *leading, last = inputs
        state = 1
        label = word
        for phone in leading:
            next_state = next(fresh)
            lines.append(f"{state} {next_state} {phone} {label}")
            state = next_state
            label = 0
        lines += [f"{state} 1 {last} {label} 0.223", f"{state} 2 {last} {label} 1.609"]
    return "\n".join(lines) + "\n"


def pdf(left: int, phone: int, later: int) -> int:
    return 2 * ((phone - 1) * PHONES + max(left, SILENCE) - 1) + later


def write_hmms(folder: Path) -> None:
    phones = range(1, PHONES + 1)
    (folder / "topo").write_text(
        f"<Topology> <TopologyEntry> <ForPhones> {' '.join(map(str, phones))} </ForPhones> "
        "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5 </State> "
        "<State> 1 </State> </TopologyEntry> </Topology>\n"
    )
    by_left = (
        " ".join(f"TE -1 2 ( CE {pdf(left, phone, 0)} CE {pdf(left, phone, 1)} )" for left in (0, *phones))
        for phone in phones
    )
    by_phone = " ".join(f"TE 0 {PHONES + 1} ( {table} )" for table in by_left)
    (folder / "tree").write_text(
        f"ContextDependency 2 1 ToPdf TE 1 {PHONES + 1} ( NULL {by_phone} ) EndContextDependency\n"
    )


def gaussian(rng: random.Random, deviation: float) -> list[float]:
    return [rng.gauss(0, deviation) for _ in range(DIM)]


def add(*vectors: list[float]) -> list[float]:
    return [sum(column) for column in zip(*vectors, strict=True)]


def pdf_means(rng: random.Random) -> list[list[float]]:
    """Phones come in families of five that are easily confused, and the phone before matters little."""
    families = [gaussian(rng, SPREAD) for _ in range(PHONES // 5 + 1)]
    means = []
    for phone in range(1, PHONES + 1):
        centre = add(families[(phone + 3) // 5], gaussian(rng, SPREAD))
        parts = [add(centre, gaussian(rng, 0.6 * SPREAD)) for _ in range(2)]
        means += [add(part, gaussian(rng, 0.4 * SPREAD)) for _ in range(PHONES) for part in parts]
    return means


def speak(rng: random.Random, sentence: Words, lexicon: list[Words], means: list[list[float]]) -> list[list[float]]:
    """Three equal rows for each frame of output. A part of the noise lasts as long as its phone."""
    phones = [SILENCE]
    for word in sentence[1:-1]:
        phones += lexicon[word - 1]
        if rng.random() < 0.15 or word == sentence[-2]:
            phones.append(SILENCE)
    rows = []
    for left, phone in itertools.pairwise([SILENCE, *phones]):
        lasting = gaussian(rng, 0.5 * NOISE)
        frames = rng.randint(3, 12) if phone == SILENCE else rng.choice((1, 2, 2, 2, 3, 3, 4, 5))
        for frame in range(frames):
            rows += [add(means[pdf(left, phone, min(frame, 1))], lasting, gaussian(rng, NOISE))] * 3
    return rows


def matrix(rows: list[list[float]]) -> bytes:
    return (
        b"\0BFM "
        + struct.pack("<bibi", 4, len(rows), 4, len(rows[0]))
        + b"".join(array("f", row).tobytes() for row in rows)
    )


def build_model(folder: Path, spoken: list[Words], lexicon: list[Words]) -> None:
    """A TDNN-F of Vosk-small size does the arithmetic of a real model, and its random output, scaled down, is added noise.

    One more layer gives each pdf its Gaussian log-likelihood.
    """
    rng = random.Random(4)
    means = pdf_means(rng)
    write_hmms(folder)
    tdnnf(dim=512, bottleneck=96, layers=12, prefinal_dim=192, pdfs=PDFS, ivector_dim=30)(folder)
    (folder / "means.mat").write_bytes(matrix([[*mean, -(math.hypot(*mean) ** 2) / 2] for mean in means]))
    (folder / "means.config").write_text(
        "component name=means type=FixedAffineComponent matrix=means.mat\n"
        "component-node name=means component=means input=input\n"
        "output-node name=output input=Sum(means, Scale(0.001, output.affine))\n"
    )
    (folder / "feats.ark").write_bytes(
        b"".join(b"utt%03d " % n + matrix(speak(rng, sentence, lexicon, means)) for n, sentence in enumerate(spoken))
    )
    (folder / "text.int").write_text(
        "".join(f"utt{n:03} {' '.join(map(str, s[1:-1]))}\n" for n, s in enumerate(spoken))
    )
    shell(
        """nnet3-copy --nnet-config=means.config model - | nnet3-am-init tree topo - final.mdl
        copy-transition-model --binary=true final.mdl transitions.mdl
        nnet3-compute --use-gpu=no --frame-subsampling-factor=3 --frames-per-chunk=450 --ivectors=ark:ivectors.ark \\
            final.mdl ark:feats.ark ark:scores.ark
        rm model online.ark means.mat means.config""",
        folder,
    )


def build_graph(folder: Path, text: list[Words], lexicon: list[Words]) -> None:
    symbols = ["<eps>", *(f"w{word}" for word in range(1, WORDS + 1)), "<s>", "</s>", "#0"]
    (folder / "words.txt").write_text("".join(f"{symbol} {n}\n" for n, symbol in enumerate(symbols)))
    (folder / "lm.arpa").write_text(arpa(text))
    (folder / "L.txt").write_text(lexicon_fst(lexicon))
    (folder / "disambig.int").write_text(f"{PHONES + 1}\n{PHONES + 2}\n")
    shell(
        """arpa2fst --disambig-symbol=#0 --read-symbol-table=words.txt lm.arpa G.fst
        fstcompile L.txt | fstarcsort --sort_type=olabel | fsttablecompose - G.fst | fstdeterminizestar --use-log=true |
            fstminimizeencoded | fstpushspecial |
            fstcomposecontext --context-size=2 --central-position=1 --read-disambig-syms=disambig.int ilabels |
            fstarcsort >CLG.fst
        make-h-transducer --disambig-syms-out=disambig_tid.int ilabels tree transitions.mdl Ha.fst
        fsttablecompose Ha.fst CLG.fst | fstdeterminizestar --use-log=true | fstrmsymbols disambig_tid.int | fstrmepslocal |
            fstminimizeencoded | add-self-loops --self-loop-scale=1.0 transitions.mdl | fstconvert --fst_type=const >graph.part
        rm L.txt CLG.fst Ha.fst ilabels disambig.int disambig_tid.int
        mv graph.part HCLG.fst""",
        folder,
    )


def build(folder: Path) -> None:
    print(f"building the task in {folder}, which takes two or three minutes", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    lexicon = pronunciations(random.Random(1))
    text = sentences(random.Random(2))
    build_model(folder, text[-UTTERANCES:], lexicon)
    build_graph(folder, text[:-UTTERANCES], lexicon)
