"""SIGTERM, for commands that have work to save."""

import signal


def save_on_sigterm() -> None:
    """Treat the first SIGTERM as Ctrl-C. Ignore later ones, which would interrupt the saving."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # Children would inherit SIG_IGN.
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
