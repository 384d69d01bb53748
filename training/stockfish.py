"""Finding Stockfish, and asking the program itself what it is and what it allows."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

from delegate.runtime.errors import SetupError
from engine._native.data import EngineInfo, probe_engine
from training.programs import program_digest

VARIABLE = "DELEGATE_STOCKFISH"
DEBIAN_FOLDER = "/usr/games"
SECONDS_TO_START = 30


class Stockfish(NamedTuple):
    path: Path
    name: str
    """As it calls itself: `Stockfish 15.1`."""
    version: str
    sha256: str
    """Of the program and, if that is a script, of what it starts."""
    engine: EngineInfo
    setting: str | None = None
    """What it was found by, and what another machine must find its own by."""

    def range_of(self, option: str) -> tuple[int, int]:
        """The least and the greatest value of a numeric option."""
        if (found := self.engine.range_of(option)) is None:
            raise SetupError(
                f"{self.name} ({self.path}) has no option {option}. Install a newer Stockfish."
            )
        return found


def find_stockfish(setting: str | None = None) -> Stockfish:
    """The Stockfish named by `setting` or the environment, else the one that is installed."""
    path = locate_stockfish(setting)
    engine = probe_engine([str(path)], SECONDS_TO_START)
    sha256 = program_digest([str(path)])
    version = engine.name.removeprefix("Stockfish").strip()
    setting = str(path) if setting and os.sep in setting else setting
    return Stockfish(path, engine.name, version, sha256, engine, setting)


def locate_stockfish(setting: str | None) -> Path:
    named = setting or os.environ.get(VARIABLE)
    folders = os.pathsep.join([*os.get_exec_path(), DEBIAN_FOLDER])
    if found := shutil.which(named or "stockfish", path=folders):
        return Path(found).absolute()
    if named:
        raise SetupError(
            f"{named} is not a program that can be run. Correct --stockfish or {VARIABLE}."
        )
    raise SetupError(
        f"Stockfish is not on PATH or in {DEBIAN_FOLDER}. Install it (`apt install stockfish` or "
        f"`brew install stockfish`), or give its path in --stockfish or {VARIABLE}."
    )
