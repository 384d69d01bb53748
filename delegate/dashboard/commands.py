"""The dashboard acts by running the commands that its user could have typed."""

import asyncio
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from delegate.runtime.commands import DELEGATE
from delegate.runtime.processes import TAIL_BYTES, Finished
from delegate.runtime.tails import tail_of

_POLL_SECONDS = 0.1


async def detached(root: Path, *arguments: str) -> Finished:
    """Run a command that outlives the dashboard and its terminal."""
    # A file, since a pipe would break when the dashboard closes.
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*DELEGATE, *arguments],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        while process.poll() is None:
            await asyncio.sleep(_POLL_SECONDS)
        return Finished(process.returncode, tail_of(output, TAIL_BYTES).text.strip())


def in_foreground(root: Path, *arguments: str) -> None:
    """Lend the terminal, and Ctrl-C with it, to a command."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        if subprocess.run([*DELEGATE, *arguments], cwd=root, check=False).returncode:
            with suppress(EOFError):
                input("Press Enter to return to the dashboard.")
    finally:
        signal.signal(signal.SIGINT, before)
