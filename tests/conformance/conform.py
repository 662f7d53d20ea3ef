#!/usr/bin/env python3
"""Runs command lines with real Kaldi and with jebena, and compares what they print.

    conform.py --subject target/release/jebena [FOLDER...] [-k TEXT]... [--skip TEXT]... [-v]
    conform.py --subject kaldi [FOLDER...]          # checks the cases themselves

Every cases.toml in or below a FOLDER is a group of cases. README.md, beside this file, describes their form.
"""

import argparse
import math
import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]

TIME_LIMIT_SECONDS = 60
REFUSAL_TIME_LIMIT_SECONDS = 5
REFUSAL_MEMORY_LIMIT_KIB = 1 << 20
COMPARISONS = ("bytes", "numbers", "refusal")
CRASH_SIGNALS = (signal.SIGILL, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGKILL, signal.SIGSEGV)
# A process that dies of signal N has the status -N. A shell whose command died of it exits with 128 + N.
CRASH_STATUSES = {status for number in CRASH_SIGNALS for status in (-number, 128 + number)}
CRASH_TEXT = re.compile(r"panicked at|memory allocation of|stack overflow|bad_alloc|Segmentation fault")
NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+(?:[eE][-+]?\d+)?|\binf\b|\bnan\b))")


@dataclass(frozen=True)
class Group:
    """A folder with a cases.toml."""

    folder: Path
    files: dict[str, Path]
    """What its cases can read, by name: its own files, and those of its `fixtures` folder in testdata."""

    def link_files_into(self, scratch: Path) -> None:
        for name, path in self.files.items():
            (scratch / name).symlink_to(path)

    def environment(self) -> dict[str, str]:
        """A group that lies in a folder named `shared` finds its neighbours through $SHARED."""
        for parent in self.folder.parents:
            if parent.name == "shared":
                return {"SHARED": str(parent)}
        return {}


@dataclass(frozen=True)
class Case:
    """One `[[case]]` of a cases.toml. The fields after `group` are its keys."""

    group: Group
    name: str
    run: str
    compare: str
    tolerance: float = 1e-4
    expect: str | None = None
    same_as: str | None = None
    says: str = ""

    def __post_init__(self) -> None:
        if self.compare not in COMPARISONS:
            sys.exit(f"{self.full_name}: compare must be one of {COMPARISONS}, not {self.compare!r}")
        if self.compare == "refusal" and not self.says:
            sys.exit(f"{self.full_name}: a refusal needs `says`")

    @property
    def full_name(self) -> str:
        return f"{self.group.folder.name}/{self.name}"


@dataclass(frozen=True)
class Outcome:
    status: int | None
    """None if the line ran out of time."""
    stdout: bytes
    stderr: str

    def summary(self) -> str:
        """The status, with the first line of standard error that names an error, or else its last line."""
        if self.status is None:
            return "no answer in time"
        lines = [line for line in self.stderr.splitlines() if line.strip()] or [""]
        errors = (line for line in lines if re.search(r"error|panick", line, re.IGNORECASE))
        return f"exit {self.status}: {next(errors, lines[-1])[:200]}"


def read_group(manifest: Path) -> list[Case]:
    table = tomllib.loads(manifest.read_text(encoding="utf-8"))
    folders = [manifest.parent]
    if "fixtures" in table:
        folders.insert(0, ROOT / "testdata" / table["fixtures"])
    group = Group(manifest.parent, {path.name: path for folder in folders for path in folder.iterdir()})
    cases = [Case(group, **keys) for keys in table["case"]]
    if len({case.name for case in cases}) < len(cases):
        sys.exit(f"{manifest}: two cases have the same name")
    return cases


def find_cases(folders: list[Path]) -> list[Case]:
    """The cases in and below the folders. Where several have one group and name, only the first is kept."""
    cases: dict[str, Case] = {}
    for folder in folders:
        manifests = sorted(folder.resolve().rglob("cases.toml"))
        if not manifests:
            sys.exit(f"there is no cases.toml in or below {folder}")
        for manifest in manifests:
            for case in read_group(manifest):
                cases.setdefault(case.full_name, case)
    return list(cases.values())


def kaldi_programs() -> Path:
    """The folder of real Kaldi's programs, which are installed on first use."""
    return Path(subprocess.check_output([ROOT / "scripts/kaldi-prefix"], text=True).strip(), "bin")


def write_script(path: Path, line: str) -> None:
    path.write_text(f"#!/bin/sh\n{line}\n")
    path.chmod(0o755)


def make_tools(folder: Path, kaldi: Path, jebena: Path | None, added_options: dict[str, str]) -> Path:
    """Fills a folder for PATH. In it each of Kaldi's names runs `jebena`, or without one, Kaldi's own program.

    `kaldi TOOL` always runs Kaldi's.
    """
    folder.mkdir()
    write_script(folder / "kaldi", f'PATH={shlex.quote(str(kaldi))}:"$PATH" exec "$@"')
    if jebena:
        write_script(folder / "jebena", f'exec {shlex.quote(str(jebena))} "$@"')
    for program in kaldi.iterdir():
        # Kaldi's installation also holds ordinary commands, which must stay what they are.
        if shutil.which(program.name, path=os.defpath):
            continue
        command = shlex.quote(str(program))
        if jebena:
            command = f"{shlex.quote(str(jebena))} {program.name} {added_options.get(program.name, '')}"
        write_script(folder / program.name, f'exec {command} "$@"')
    return folder


def execute(line: str, group: Group, tools: Path, seconds: int = TIME_LIMIT_SECONDS) -> Outcome:
    """Runs a bash line in a scratch folder that links to the group's files."""
    environment = os.environ | group.environment()
    environment["PATH"] = f"{tools}:{environment['PATH']}"
    environment["OPENBLAS_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        group.link_files_into(Path(scratch))
        process = subprocess.Popen(
            ["bash", "-eo", "pipefail", "-c", line],
            cwd=scratch,
            env=environment,
            start_new_session=True,  # So that a whole pipeline can be killed.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        try:
            stdout, stderr = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.communicate()
            return Outcome(None, b"", "")
    return Outcome(process.returncode, stdout, stderr.decode(errors="replace"))


def difference_in_bytes(got: bytes, wanted: bytes) -> str | None:
    if got == wanted:
        return None
    position = 0
    while got[position : position + 1] == wanted[position : position + 1]:
        position += 1
    around = slice(max(0, position - 20), position + 20)
    return f"byte {position}: got {got[around]!r}, want {wanted[around]!r}"


def is_close(got: float, wanted: float, tolerance: float) -> bool:
    if math.isnan(wanted):
        return math.isnan(got)
    if math.isinf(wanted):
        return got == wanted
    return abs(got - wanted) <= tolerance * (1 + abs(wanted))


def difference_in_numbers(got: bytes, wanted: bytes, tolerance: float) -> str | None:
    """Words and lines must be equal, and numbers close."""
    got_lines = got.decode(errors="replace").strip().splitlines()
    wanted_lines = wanted.decode(errors="replace").strip().splitlines()
    if len(got_lines) != len(wanted_lines):
        return f"got {len(got_lines)} lines, want {len(wanted_lines)}"
    for line_number, (got_line, wanted_line) in enumerate(zip(got_lines, wanted_lines, strict=True), 1):
        # Splitting leaves the numbers at the odd places, and the text around them at the even ones.
        got_parts = NUMBER.split(got_line)
        wanted_parts = NUMBER.split(wanted_line)
        if [text.split() for text in got_parts[::2]] != [text.split() for text in wanted_parts[::2]]:
            return f"line {line_number}: got {got_line[:70]!r}, want {wanted_line[:70]!r}"
        for got_number, wanted_number in zip(got_parts[1::2], wanted_parts[1::2], strict=True):
            if not is_close(float(got_number), float(wanted_number), tolerance):
                return f"line {line_number}: got {got_number}, want {wanted_number}"
    return None


def without_echoed_commands(stderr: str, line: str) -> str:
    """Tools echo their command line to standard error, and that echo must not satisfy a case's `says`."""
    names = {"jebena", *re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)+", line)}
    any_name = "|".join(map(re.escape, names))
    echo = re.compile(rf"(\S*/)?({any_name})( (?!.*(error|warning))|$)", re.IGNORECASE)
    return "\n".join(text for text in stderr.splitlines() if not echo.match(text))


def judge_refusal(case: Case, subject_tools: Path) -> str | None:
    line = f"ulimit -d {REFUSAL_MEMORY_LIMIT_KIB}; {case.run}"
    got = execute(line, case.group, subject_tools, REFUSAL_TIME_LIMIT_SECONDS)
    if got.status is None or got.status in CRASH_STATUSES or CRASH_TEXT.search(got.stderr):
        return f"not a clean refusal, {got.summary()}"
    if got.status == 0:
        return "accepted what it must refuse"
    if not re.search(case.says, without_echoed_commands(got.stderr, case.run), re.IGNORECASE):
        return f"message does not match /{case.says}/, {got.summary()}"
    return None


def judge(case: Case, subject_tools: Path, kaldi_tools: Path) -> str | None:
    """Returns why the case fails, or None if it passes."""
    if case.compare == "refusal":
        return judge_refusal(case, subject_tools)
    if case.expect:
        wanted = (case.group.files.get(case.expect) or case.group.folder / case.expect).read_bytes()
    else:
        reference = execute(case.same_as or case.run, case.group, kaldi_tools)
        if reference.status != 0:
            return f"broken case, Kaldi gives {reference.summary()}"
        wanted = reference.stdout
    if not wanted.strip():
        return "broken case, nothing to compare"
    got = execute(case.run, case.group, subject_tools)
    if got.status != 0:
        return got.summary()
    if case.compare == "bytes":
        return difference_in_bytes(got.stdout, wanted)
    return difference_in_numbers(got.stdout, wanted, case.tolerance)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=[HERE], help="by default, the repository's groups")
    parser.add_argument("--subject", required=True, help="the jebena binary, or the word kaldi")
    parser.add_argument("-k", action="append", metavar="TEXT", help="only cases whose group/name holds one of these")
    parser.add_argument("--skip", action="append", default=[], metavar="TEXT", help="no case whose group/name holds it")
    parser.add_argument(
        "--add",
        action="append",
        default=[],
        metavar="'TOOL OPTION...'",
        help="more options for one of the subject's tools, such as 'nnet-forward --use-gpu=yes'",
    )
    parser.add_argument("-v", action="store_true", help="print the command of each failing case")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    cases = find_cases(arguments.folders)
    if arguments.k:
        cases = [case for case in cases if any(text in case.full_name for text in arguments.k)]
    cases = [case for case in cases if not any(text in case.full_name for text in arguments.skip)]
    if not cases:
        sys.exit("no case is selected")
    added_options = dict(text.split(maxsplit=1) for text in arguments.add)
    kaldi = kaldi_programs()
    # Kaldi aborts on some input, and would leave core files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    failures = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        kaldi_tools = make_tools(Path(scratch, "kaldi"), kaldi, None, {})
        subject_tools = kaldi_tools
        if arguments.subject != "kaldi":
            jebena = Path(arguments.subject).resolve(strict=True)
            subject_tools = make_tools(Path(scratch, "subject"), kaldi, jebena, added_options)
        verdicts = pool.map(lambda case: judge(case, subject_tools, kaldi_tools), cases)
        for case, verdict in zip(cases, verdicts, strict=True):
            if verdict:
                failures += 1
                print(f"FAIL {case.full_name}: {verdict}", flush=True)
                if arguments.v:
                    print(f"     $ {case.run}", flush=True)
    print(f"{len(cases) - failures} passed, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
