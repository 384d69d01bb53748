"""`ls` and `watch` in a repository with 1,000 past runs and a transcript of 100 MB.

    python benchmarks/dashboard.py [--runs 1000] [--megabytes 100]

Each is timed as a process, `watch` on a pseudo-terminal of 80 by 24, and beside it the same in a
repository with two runs and a short transcript.
"""

import argparse
import os
import pty
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from delegate.harness.state import transcript
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Order, Run, Status, WorkingFiles
from delegate.runtime.git import Git
from delegate.runtime.output import table

DELEGATE = [sys.executable, "-m", "delegate"]
REPEATS = 5
IDLE_SECONDS = 5
UP, DOWN = b"\x1b[A", b"\x1b[B"


def fill(root: Path, runs: int, megabytes: float) -> Path:
    """Write the runs, and return the folder of the newest, which has the long transcript."""
    Git(root)("init", "--quiet")
    repository = Repository.around(root)
    for number in range(runs + 1):
        name, status = f"run-{number}", Status(outcome=None if number == runs else "discarded")
        order = Order(f"briefs/{name}.md")
        run = Run(name, 1, "..", "main", "", number, order, WorkingFiles(""), status)
        folder = Journal.create(repository.folder_of(name) / "1", run).folder
        transcript.append(folder, "agent", "An earlier one.")
        transcript.append(folder, "tool", "bash pytest")
    with (folder / transcript.FILE).open("w") as file:
        while file.tell() < megabytes * 1e6:
            text = f"tests/test_{file.tell()}.py passed, as did all of those before it.\\n" * 10
            file.write(f'{{"at": 0, "kind": "output", "text": "{text}"}}\n')
    transcript.append(folder, "agent", "Done.")
    return folder


def timed(action: Callable[[], object]) -> float:
    began = time.monotonic()
    action()
    return time.monotonic() - began


def measure(root: Path, folder: Path) -> dict[str, str]:
    def ls() -> None:
        subprocess.run([*DELEGATE, "ls"], cwd=root, stdout=subprocess.DEVNULL, check=True)

    def until_drawn(text: bytes, keys: bytes = b"") -> float:
        began, drawn = time.monotonic(), b""
        os.write(ours, keys)
        while text not in drawn:
            if not select.select([ours], [], [], 60)[0]:
                raise TimeoutError(f"{text!r} was never drawn")
            drawn += os.read(ours, 65536)
        return time.monotonic() - began

    def drain(seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while select.select([ours], [], [], max(deadline - time.monotonic(), 0))[0]:
            os.read(ours, 65536)

    used = sum(os.times()[2:4])
    listing = statistics.median(timed(ls) for _ in range(REPEATS))
    listing_cpu = (sum(os.times()[2:4]) - used) / REPEATS
    ours, theirs = pty.openpty()
    process = psutil.Popen(
        [*DELEGATE, "watch"],
        cwd=root,
        env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    )
    try:
        first = until_drawn(b"tests/test_")
        first_cpu = sum(process.cpu_times()[:4])
        keys, news = [], []
        for number in range(REPEATS):
            until_drawn(b"An earlier one.", DOWN)
            drain(0.2)
            keys.append(until_drawn(b"tests/test_", UP))
            drain(0.1 * number)
            transcript.append(folder, "agent", f"News-{number}")
            news.append(until_drawn(b"News-%d" % number))
        used = sum(process.cpu_times()[:2])
        drain(IDLE_SECONDS)
        busy = (sum(process.cpu_times()[:2]) - used) / IDLE_SECONDS
        memory = process.memory_info().rss
    finally:
        process.kill()
        process.wait()
    return {
        "ls": f"{listing:.2f} s (CPU {listing_cpu:.2f} s)",
        "watch: start to the transcript's end": f"{first:.2f} s (CPU {first_cpu:.2f} s)",
        "watch: key to the transcript's end": f"{statistics.median(keys):.2f} s",
        "watch: new entry to the screen": f"{statistics.median(news):.2f} s",
        "watch: CPU when idle": f"{busy:.0%}",
        "watch: memory": f"{memory / 1e6:.0f} MB",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--megabytes", type=float, default=100)
    arguments, columns = parser.parse_args(), []
    for runs, megabytes in ((1, 0.01), (arguments.runs, arguments.megabytes)):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch).resolve()
            columns.append(measure(root, fill(root, runs, megabytes)))
    header = ["", "1 past run, 10 kB", f"{arguments.runs:,} past runs, {arguments.megabytes:g} MB"]
    print(table([header, *([name, *(each[name] for each in columns)] for name in columns[0])]))


if __name__ == "__main__":
    main()
