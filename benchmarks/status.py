"""How long `delegate status` takes with 200 finished studies. Target: under 1 s.

Each study has two arms, six seeds and twelve files of games, in two commits of its own.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from delegate.research import hashing
from delegate.research.records import Games, append_record, parse_records
from delegate.research.registration import parse_registration
from delegate.runtime.git import Git

STUDIES, STUDIES_PER_THEORY, GAMES_BYTES, ROUNDS = 200, 4, 30_000, 7
MODEL = Path(__file__).parents[1] / "studies" / "more-search"
IDENTITY = {
    f"GIT_{role}_{part}": "benchmark"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def add_study(git: Git, number: int) -> None:
    """A copy of a real study, under new names and hashes."""
    registration = parse_registration((MODEL / "registration.json").read_bytes(), "the model")
    registration.study = f"study-{number}"
    registration.design.theory = f"theory-{number // STUDIES_PER_THEORY}"
    theory = git.folder / "program" / "theories" / f"{registration.design.theory}.md"
    folder = git.folder / "studies" / registration.study
    for place in (theory.parent, folder / "games"):
        place.mkdir(parents=True, exist_ok=True)
    theory.write_bytes((MODEL.parents[1] / "program/theories/more-search.md").read_bytes())
    (folder / "registration.json").write_bytes(registration.sealed())
    commit(git, folder, theory)

    sealed = parse_registration(registration.sealed(), "the copy").hash
    records = parse_records((MODEL / "records.jsonl").read_bytes(), "the model")
    for index, record in enumerate(records):
        games, path = random.randbytes(GAMES_BYTES), f"games/{index}.pgn.gz"
        (folder / path).write_bytes(games)
        record.registration = sealed
        record.steps["duel"].games = Games(path=path, sha256=hashing.of_bytes(games))
        append_record(folder / "records.jsonl", record)
    commit(git, folder)


def commit(git: Git, *paths: Path) -> None:
    git("add", *paths)
    git("commit", "--quiet", "--no-gpg-sign", "-m", "A study")


def time_status(root: Path) -> tuple[float, float]:
    """Seconds by the clock, and of CPU time."""
    started, used = time.perf_counter(), sum(os.times()[2:4])
    command = [sys.executable, "-m", "delegate", "status"]
    ran = subprocess.run(command, cwd=root, capture_output=True, text=True, check=True)
    assert not ran.stderr and f" in study-{STUDIES - 1}\n" in ran.stdout, ran.stderr
    return time.perf_counter() - started, sum(os.times()[2:4]) - used


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        git = Git(Path(scratch), IDENTITY)
        git("init", "--quiet")
        for number in range(STUDIES):
            add_study(git, number)
        wall, cpu = zip(*(time_status(git.folder) for _ in range(ROUNDS)), strict=True)
    print(
        f"status with {STUDIES} studies: {statistics.median(wall):.2f} s, and "
        f"{statistics.median(cpu):.2f} s of CPU time (target: under 1 s)"
    )


if __name__ == "__main__":
    main()
