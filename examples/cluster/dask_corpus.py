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
    """Scores some lines of wav.scp into `archive`, and returns the lines of its script file.

    It writes under a unique name and renames the archive once it is whole, so a task may safely run twice.
    """
    draft_archive = archive.with_name(f".{archive.name}.{uuid.uuid4().hex}")
    draft_script = Path(f"{draft_archive}.scp")
    with jebena.write_table(f"ark,scp:{draft_archive},{draft_script}") as writer:
        for line in lines:
            key, name = line.split(maxsplit=1)
            samples, sample_rate = jebena.read_wave(name.strip())
            writer[key] = model.score(samples, sample_rate)
    script = draft_script.read_text().replace(str(draft_archive), str(archive))
    draft_script.unlink()
    os.replace(draft_archive, archive)
    return script.splitlines(keepends=True)


def score_corpus(client: Client, model_dir: Path, audio: Path, out: Path, part_size: int = 20) -> None:
    """Scores the script file `audio` in parts of `part_size` recordings, and lists the scores in out/scores.scp."""
    lines = [line for line in audio.read_text().splitlines() if line.strip()]
    # The model goes out as the result of a task that returns its argument. Dask runs a task again if the worker
    # that holds its result dies, but it would lose data sent with `scatter`.
    model = client.submit(lambda model: model, jebena.load(model_dir, num_threads=1))
    out.mkdir(parents=True, exist_ok=True)
    tasks = []
    for first in range(0, len(lines), part_size):
        archive = out.resolve() / f"scores.{first}.ark"
        tasks.append(client.submit(score_part, model, lines[first : first + part_size], archive))
    script_lines = []
    for part_lines in client.gather(tasks):
        script_lines += part_lines
    (out / "scores.scp").write_text("".join(script_lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model_dir", type=Path)
    parser.add_argument("audio", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scheduler", help="without one, workers start on this machine")
    args = parser.parse_args()
    client = Client(args.scheduler) if args.scheduler else Client(dashboard_address=None)
    with client:
        score_corpus(client, args.model_dir, args.audio, args.out)


if __name__ == "__main__":
    main()
