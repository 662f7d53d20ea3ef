"""Scores a corpus on a Dask cluster, and survives the loss of a worker.

    python3 examples/cluster/dask_corpus.py MODEL_DIR wav.scp OUT_DIR [--scheduler ADDRESS]

Workers need the audio and OUT_DIR, but not the model: it travels as a pickle.
"""

import argparse
import os
import uuid
from pathlib import Path

import jebena
from distributed import Client


def score_part(model: jebena.Model, lines: list[str], archive: Path) -> list[str]:
    """Returns the part's script lines. An archive gets its name only when whole, so a task may safely run twice."""
    draft = archive.with_name(f".{archive.name}.{uuid.uuid4().hex}")
    script = Path(f"{draft}.scp")
    with jebena.write_table(f"ark,scp:{draft},{script}") as writer:
        for key, name in (line.split(maxsplit=1) for line in lines):
            writer[key] = model.score(*jebena.read_wave(name.strip()))
    written = script.read_text().replace(str(draft), str(archive)).splitlines(keepends=True)
    script.unlink()
    os.replace(draft, archive)
    return written


def score_corpus(client: Client, model_dir: Path, audio: Path, out: Path, part_size: int = 20) -> None:
    lines = [line for line in audio.read_text().splitlines() if line.strip()]
    # A task, unlike scattered data, is run again if the worker that holds its result dies.
    model = client.submit(lambda model: model, jebena.load(model_dir, num_threads=1))
    out.mkdir(parents=True, exist_ok=True)
    parts = [
        client.submit(score_part, model, lines[first : first + part_size], out.resolve() / f"scores.{first}.ark")
        for first in range(0, len(lines), part_size)
    ]
    (out / "scores.scp").write_text("".join(line for part in client.gather(parts) for line in part))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("model_dir", "audio", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--scheduler", help="without one, workers start on this machine")
    args = parser.parse_args()
    with Client(args.scheduler) if args.scheduler else Client(dashboard_address=None) as client:
        score_corpus(client, args.model_dir, args.audio, args.out)


if __name__ == "__main__":
    main()
