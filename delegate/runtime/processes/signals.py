"""SIGTERM, for commands that have work to save."""

import signal


def save_on_sigterm() -> None:
    """Take it as Ctrl-C, but once: a shutdown and a supervisor each send one, moments apart."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # Children would inherit SIG_IGN.
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
