import shlex
import signal
import sys
from functools import partial
from pathlib import Path
from subprocess import PIPE, CompletedProcess, Popen

import pytest

from training.arena.play.entrants import enter
from training.arena.play.side import SideSettings
from training.arena.results.pgn import SavedGame
from training.networks.runs import checkpoint_key
from training.networks.untrained import untrained

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def fixtures():
    return FIXTURES


@pytest.fixture
def player():
    return lambda text="material", **settings: enter(text, SideSettings(**settings))


@pytest.fixture
def faulty():
    """The PLAYER of an engine that misbehaves: see faulty_engine.py."""
    script = str(Path(__file__).with_name("faulty_engine.py"))
    return lambda *arguments: "uci:" + shlex.join([sys.executable, script, *arguments])


@pytest.fixture
def start():
    """Starts `delegate`, and kills what is still running when the test ends."""
    started = []

    def start(words, *arguments):
        command = [sys.executable, "-m", "delegate", *words.split(), *map(str, arguments)]
        # A shell's background job ignores SIGINT, and would pass that on.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        started.append(Popen(command, stdout=PIPE, stderr=PIPE, text=True, preexec_fn=heed))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def delegate(start):
    def run(*arguments):
        process = start(*arguments)
        output = process.communicate()
        return CompletedProcess(arguments, process.returncode, *output)

    return run


@pytest.fixture
def save_checkpoint():
    def save(run, step, network="sparse-32"):
        path = Path(run, checkpoint_key(step))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".tmp").write_bytes(untrained(network, seed=step).to_bytes())
        return path.with_suffix(".tmp").rename(path)

    return save


@pytest.fixture
def pair():
    """A made-up pair in which A scores these half points. Equal `lines` make equal games."""

    def make(number, half_points, lines=None, **tags):
        games = []
        for leg, points in enumerate(half_points):
            result = ["0-1", "1/2-1/2", "1-0"][2 - points if leg else points]
            line = lines[leg] if lines else f"{number}.{leg}"
            own = {"Round": f"{number + 1}.{leg + 1}", "Result": result, "Ending": "checkmate"}
            sides = {"White": "a", "Black": "b", "SetupA": "", "SetupB": "", "Sprt": "none"}
            games.append(SavedGame(own | sides | tags, f"{line} {result}"))
        return tuple(games)

    return make
