"""How long `delegate status` takes with 200 finished studies. Target: under 1.5 s.

Each study has two arms, six seeds and twelve files of games, in two commits of its own. They are
copies of one that is run first, at a small size, so that its records are of today's format.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from delegate.research.design.registration import parse_registration
from delegate.research.evidence.records import SavedGames, append_record, parse_records
from delegate.runtime import hashing
from delegate.runtime.git import Git

STUDIES, STUDIES_PER_THEORY, GAMES_BYTES, ROUNDS = 200, 4, 30_000, 7
TARGET_SECONDS = 1.5
ROOT = Path(__file__).parents[1]
DEFINITION, THEORY = "studies/more-search/study.toml", "program/theories/more-search.md"
SMALLER = {
    "30_000": "300",
    "pairs = 40": "pairs = 4",
    "= 800": "= 32",
    "= 200": "= 8",
    "= 50": "= 2",
}
IDENTITY = {
    f"GIT_{role}_{part}": "benchmark"
    for role in ("AUTHOR", "COMMITTER")
    for part in ("NAME", "EMAIL")
}


def repository(folder: Path) -> Git:
    folder.mkdir()
    git = Git(folder, IDENTITY)
    git("init", "--quiet")
    return git


def run_model(git: Git) -> Path:
    """The folder of a real study, just finished."""
    definition = (ROOT / DEFINITION).read_text()
    for old, new in SMALLER.items():
        definition = definition.replace(old, new)
    for path, text in ((DEFINITION, definition), (THEORY, (ROOT / THEORY).read_text())):
        (git.folder / path).parent.mkdir(parents=True)
        (git.folder / path).write_text(text)
    commit(git, git.folder)
    command = [sys.executable, "-m", "delegate", "study", "run", "more-search"]
    subprocess.run(
        command, cwd=git.folder, env=os.environ | IDENTITY, capture_output=True, check=True
    )
    return (git.folder / DEFINITION).parent


def add_study(git: Git, model: Path, number: int) -> None:
    """A copy of the model, under new names and hashes."""
    registration = parse_registration((model / "registration.json").read_bytes(), "the model")
    registration.study = f"study-{number}"
    registration.design.theory = f"theory-{number // STUDIES_PER_THEORY}"
    theory = git.folder / "program" / "theories" / f"{registration.design.theory}.md"
    folder = git.folder / "studies" / registration.study
    for place in (theory.parent, folder / "games"):
        place.mkdir(parents=True, exist_ok=True)
    theory.write_bytes((ROOT / THEORY).read_bytes())
    (folder / "registration.json").write_bytes(registration.sealed())
    commit(git, folder, theory)

    sealed = parse_registration(registration.sealed(), "the copy").hash
    records = parse_records((model / "records.jsonl").read_bytes(), "the model")
    for index, record in enumerate(records):
        games, path = random.randbytes(GAMES_BYTES), f"games/{index}.pgn.gz"
        (folder / path).write_bytes(games)
        record.registration = sealed
        record.steps["duel"].games = SavedGames(path=path, sha256=hashing.of_bytes(games))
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
        model = run_model(repository(Path(scratch, "model")))
        git = repository(Path(scratch, "program"))
        for number in range(STUDIES):
            add_study(git, model, number)
        wall, cpu = zip(*(time_status(git.folder) for _ in range(ROUNDS)), strict=True)
    print(
        f"status with {STUDIES} studies: {statistics.median(wall):.2f} s, and "
        f"{statistics.median(cpu):.2f} s of CPU time (target: under {TARGET_SECONDS} s)"
    )


if __name__ == "__main__":
    main()
