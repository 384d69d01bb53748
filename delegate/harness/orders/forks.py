"""A run in a process of its own, which dies with the one that started it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from delegate.runtime.errors import DelegateError


@dataclass(frozen=True)
class Fork:
    process: BaseProcess
    errors: Connection

    @classmethod
    def of(cls, work: Callable[[], None]) -> "Fork":
        context, parent = multiprocessing.get_context("fork"), os.getpid()
        errors, report = context.Pipe(duplex=False)

        def stop_with_parent() -> None:
            while os.getppid() == parent:
                time.sleep(0.1)
            # It dies as its parent did, and is then continued like any run that was killed.
            os.kill(os.getpid(), signal.SIGKILL)

        def main() -> None:
            threading.Thread(target=stop_with_parent, daemon=True).start()
            try:
                work()
            except (DelegateError, OSError) as error:
                report.send(str(error)[:4000])
                sys.exit(DelegateError.exit_code)
            except KeyboardInterrupt:
                pass

        process = context.Process(target=main)
        process.start()
        report.close()
        return cls(process, errors)

    @staticmethod
    def stop_all(forks: Collection["Fork"]) -> None:
        for fork in forks:
            fork.process.terminate()
        for fork in forks:
            fork.process.join()

    @property
    def was_killed(self) -> bool:
        return (self.process.exitcode or 0) < 0

    def error(self) -> str | None:
        """What ended it, if an error did. Ask once, after it has ended."""
        with self.errors, suppress(EOFError):
            return str(self.errors.recv()) if self.errors.poll() else None
        return None
