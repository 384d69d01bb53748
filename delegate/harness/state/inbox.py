"""What people have said to a run, kept until the agent has it."""

import time
from pathlib import Path

from delegate.runtime.files import write_atomically


def post(run_folder: Path, text: str) -> None:
    write_atomically(run_folder / "inbox" / f"{time.time_ns()}.txt", text.encode(errors="replace"))


def waiting(run_folder: Path) -> list[Path]:
    """Oldest first. Whoever delivers one removes it."""
    return sorted((run_folder / "inbox").glob("[0-9]*.txt"))
