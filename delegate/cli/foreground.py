"""What the commands that drive a run have in common: signals, detaching and the last word."""

import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from delegate.cli.live import LiveView
from delegate.cli.reports import account
from delegate.harness.runner import HeldRun
from delegate.harness.state import overview
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import Repository
from delegate.runtime.output import show, show_json

DetachFlag = Annotated[bool, typer.Option("--detach", help="Continue in the background.")]

PrFlag = Annotated[
    bool | None,
    typer.Option(
        "--pr/--no-pr", help="Open a pull request, instead of landing.", show_default=False
    ),
]
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Foreground(LiveView):
    """Shows one run until it ends or, once it is safely started, leaves it to the background."""

    def __init__(self, detach: bool, json: bool) -> None:
        super().__init__()
        self._detach, self._json = detach, json
        self.was_started = False
        stop_on_signals()

    def started(self, held: HeldRun) -> None:
        self.was_started = True
        if self._detach:
            repository, journal = held.space.repository, held.log.journal
            detach(
                journal.folder / "detached.log",
                lambda _: print_run(overview.describe(repository, journal), self._json),
                repository.run_lock(journal.run.name).sign,
            )
        self.show_status()


def finish(repository: Repository, journal: Journal, json: bool, wanted: str) -> None:
    print_run(overview.describe(repository, journal), json)
    if journal.run.outcome not in (wanted, "landed", "proposed"):
        raise typer.Exit(1)


def print_run(run: dict[str, Any], json: bool) -> None:
    if json:
        show_json(run)
    else:
        show(account(run))


def stop_on_signals() -> None:
    def interrupt(*_: object) -> None:
        for each in _STOP_SIGNALS:  # A second one must not cut the tidying short.
            signal.signal(each, lambda *_: None)
        raise KeyboardInterrupt

    for each in _STOP_SIGNALS:
        if each != signal.SIGHUP or signal.getsignal(each) != signal.SIG_IGN:  # As under nohup.
            signal.signal(each, interrupt)


def detach(
    log: Path, farewell: Callable[[int], None], settle: Callable[[], None] = lambda: None
) -> None:
    """Go on in a child of its own session, which inherits our locks.

    Once the child has called `settle`, this process calls `farewell` with its id, and exits.
    """
    settled, unsettled = os.pipe()
    if child := os.fork():
        os.close(unsettled)
        os.read(settled, 1)
        farewell(child)
        os._exit(0)  # Unwinding would release the locks for both.
    os.setsid()
    settle()
    log.parent.mkdir(parents=True, exist_ok=True)
    with Path(os.devnull).open() as nothing, log.open("a") as output:
        for source, stream in ((nothing, sys.stdin), (output, sys.stdout), (output, sys.stderr)):
            os.dup2(source.fileno(), stream.fileno())
    os.close(settled)
    os.close(unsettled)
