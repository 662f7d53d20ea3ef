"""The models to convert, each with the options and the features that it is run with."""

import json
import os
import random
import re
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tomllib

ROOT = Path(__file__).resolve().parents[2]
TOOLS = [
    "gmm-compute-likes",
    "nnet-forward",
    "nnet-compute",
    "nnet-am-compute",
    "nnet3-compute",
    "nnet3-compute-batch",
    "nnet3-xvector-compute",
]
WHOLE = "--frames-per-chunk=100000"
INNER_NODES = {"testdata/digits/chain/final.mdl": "tdnnf2.relu", "testdata/nnet3/xvector.raw": "tdnn6.affine"}
# Those that change the network. The others choose chunks, i-vectors and devices.
OPTIONS = [
    "feature-transform",
    "class-frame-counts",
    "prior-scale",
    "prior-floor",
    "no-softmax",
    "apply-log",
    "divide-by-priors",
    "output-node",
    "use-priors",
    "acoustic-scale",
    "apply-exp",
    "frame-subsampling-factor",
    "extra-left-context",
    "extra-right-context",
    "min-chunk-size",
]


@dataclass
class Job:
    name: str
    tool: str
    options: list[str]
    model: Path
    features: np.ndarray

    def identity(self):
        files = [Path(option.split("=")[-1]) for option in self.options]
        options = [
            file.read_bytes() if file.is_absolute() else text for file, text in zip(files, self.options, strict=True)
        ]
        return self.model.read_bytes(), self.tool, *options


def read_table(data):
    """The matrices or vectors of a binary archive."""
    entries, at = [], 0
    while at < len(data):
        at = data.index(b" \0B", at) + 3
        axes = {b"FV ": 1, b"FM ": 2}[data[at : at + 3]]
        shape = struct.unpack_from("<" + "xi" * axes, data, at + 3)
        entries.append(np.frombuffer(data, "<f4", np.prod(shape), at + 3 + 5 * axes).reshape(shape))
        at += 3 + 5 * axes + entries[-1].nbytes
    return entries


def table(entries):
    def entry(key, values):
        sizes = b"".join(struct.pack("<bi", 4, size) for size in values.shape)
        return b"u%03d \0BF%c " % (key, b" VM"[values.ndim]) + sizes + values.astype("<f4").tobytes()

    return b"".join(entry(key, values) for key, values in enumerate(entries))


def own_jobs(jebena):
    """The models in testdata, on noise."""

    def inspect(file):
        return json.loads(subprocess.check_output([jebena, "inspect", "--json", file]))

    for model in sorted((ROOT / "testdata").rglob("*")):
        if model.suffix in (".raw", ".nnet", ".mdl"):
            about = inspect(model)
            if "command" in about:
                _, tool, *options = about["command"].split()[:-3]
                if tool == "nnet-forward" and options:
                    about = inspect(options[0].removeprefix("--feature-transform="))
                features = np.random.default_rng(0).standard_normal((300, about["input_dim"]), "f4")
                yield Job(str(model.relative_to(ROOT)), tool, kept(options), model, features)
                if node := INNER_NODES.get(str(model.relative_to(ROOT))):
                    yield Job(
                        str(model.relative_to(ROOT)), tool, [*kept(options), f"--output-node={node}"], model, features
                    )


def random_config(draw):
    """Three layers that read each other through any descriptors, with recurrence and pooling."""

    def moved(name, depth):
        if depth == 0:
            return name
        inner, other = moved(name, depth - 1), moved(name, depth - 1)
        forms = [f"Offset({inner}, {draw.randint(-4, 4)})"] * 4 + [f"Round({inner}, {draw.randint(2, 4)})"]
        return draw.choice([*forms, f"Switch({inner}, {other})"])

    def optional(names):
        one, other = (moved(draw.choice(names), draw.randint(1, 2)) for _ in range(2))
        fixed = f"ReplaceIndex({draw.choice(names)}, t, {draw.randint(-1, 3)})"
        return draw.choice([f"IfDefined(Sum({one}, {other}))", f"Failover({one}, {other})", f"IfDefined({fixed})"])

    def layer(name, kind, settings, source):
        return f"component name={name} type={kind}Component {settings}\ncomponent-node name={name} component={name} input={source}\n"

    names, config = ["input"], ""
    for name in ("x", "y", "z"):
        parts = [moved(names[-1], draw.randint(0, 2)), optional(names)]
        delays = [sign * draw.randint(1, 3) for sign in [draw.choice((-1, 1))] * draw.randint(0, 2)]
        for past in (f"Offset({name}, {delay})" for delay in delays):
            parts.append(draw.choice([f"IfDefined({past})", f"Failover({past}, {moved(names[-1], 1)})"]))
        if draw.random() < 0.3:
            period = draw.randint(1, 3)
            left, right = period * draw.randint(0, 3), period * draw.randint(1, 3)
            settings = f"input-dim=5 input-period={period} left-context={left} right-context={right}"
            blocks = f"input-dim=4 output-period={period} include-variance=false"
            config += layer(f"{name}.blocks", "StatisticsExtraction", blocks, names[-1])
            config += layer(f"{name}.means", "StatisticsPooling", settings, f"{name}.blocks")
            parts.append(f"Round({name}.means, {period})")
        settings = f"input-dim={4 * len(parts)} output-dim=4 param-stddev=0.2"
        config += layer(f"{name}.affine", "Affine", settings, f"Append({', '.join(parts)})")
        config += layer(name, "Tanh", "dim=4", f"{name}.affine")
        names.append(name)
    return config + f"output-node name=output input={moved('z', 1)}\n"


def random_jobs(jebena, folder, count):
    """Those of `count` random nnet3 networks that nnet3-compute can run."""
    empty = b"<Nnet3> \ninput-node name=input dim=4\noutput-node name=output input=input\n\n<NumComponents> 0 </Nnet3> "
    features = np.random.default_rng(0).standard_normal((300, 4), "f4")
    trial = table([features[:length] for length in (*range(1, 13), 40, 123)])
    for number in range(count):
        draw, config, model = random.Random(number), folder / "config", folder / f"random{number}.raw"
        config.write_text(random_config(draw))
        subprocess.run(
            [jebena, "nnet3-copy", f"--nnet-config={config}", "-", model], input=empty, capture_output=True, check=True
        )
        options = [f"--frame-subsampling-factor={draw.randint(1, 4)}", f"--extra-left-context={draw.choice((0, 0, 5))}"]
        compute = [jebena, "nnet3-compute", WHOLE, *options, model, "ark:-", "ark:-"]
        if subprocess.run(compute, input=trial, capture_output=True, check=False).returncode == 0:
            yield Job(model.name, "nnet3-compute", options, model, features)


def kept(options):
    split = [option.partition("=") for option in options]
    options = [(name[2:].lower().replace("_", "-"), sign + value) for name, sign, value in split]
    return [f"--{name}{value}" for name, value in options if name in OPTIONS]


def recorded_jobs(jebena, kaldi, groups, folder, pool):
    """Many cases make their model on the way, so each runs with the compute tools replaced by a recorder."""
    tools, records = folder / "tools", folder / "records"
    tools.mkdir()
    records.mkdir()
    subprocess.run([jebena, "link", tools], check=True, capture_output=True)
    (tools / "jebena").symlink_to(jebena)
    (tools / "kaldi").write_text(f'#!/bin/sh\nPATH="{kaldi}:$PATH" exec "$@"\n')
    (tools / "kaldi").chmod(0o755)
    for tool in TOOLS:
        (tools / tool).unlink()
        (tools / tool).symlink_to(Path(__file__).with_name("record").resolve())
    computes = re.compile(rf"(?<!kaldi )\b({'|'.join(TOOLS)}) ")
    cases = [
        (manifest.parent, case)
        for group in groups
        for manifest in sorted(group.rglob("cases.toml"))
        for case in tomllib.loads(manifest.read_text())["case"]
        if case["compare"] != "refusal" and computes.search(case["run"])
    ]

    def record(number):
        (group, case), scratch = cases[number], folder / f"case{number}"
        name = f"{group.name}/{case['name']}"
        scratch.mkdir()
        for item in group.iterdir():
            (scratch / item.name).symlink_to(item)
        settings = {"PATH": f"{tools}:{os.environ['PATH']}", "JEBENA": jebena, "RECORDS": records, "CASE": name}
        line = ["bash", "-c", case["run"]]
        subprocess.run(line, cwd=scratch, env=os.environ | settings, input=b"", capture_output=True, check=False)
        shutil.rmtree(scratch)
        return name

    names, jobs = set(pool.map(record, range(len(cases)))), []
    for command in records.glob("*/command"):
        name, tool, *options = command.read_text().splitlines()
        rows = [rows for rows in read_table(command.with_name("features").read_bytes()) if rows.size]
        if rows:
            tool = tool.removesuffix("-batch")
            jobs.append(Job(name, tool, kept(options), command.with_name("model"), np.concatenate(rows)[:300].copy()))
    missed = names - {job.name.split(": ")[0] for job in jobs}
    assert not missed, f"no model was recorded for {sorted(missed)}"
    return sorted(jobs, key=lambda job: job.name)
