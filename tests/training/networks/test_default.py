"""The network that is shipped is the one that its study made and rated."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from engine.rules import Game
from training.networks.runs import checkpoint_key, open_checkpoint
from training.networks.untrained import untrained
from training.players import PlayerSettings, resolve_own

STUDY = Path(__file__).parents[3] / "studies/twin-hour"


def test_its_weights_are_those_in_the_record_of_its_study():
    shipped = open_checkpoint("default")
    [record] = map(json.loads, (STUDY / "records.jsonl").read_text().splitlines())
    assert shipped.digest == record["steps"]["net"]["artifacts"]["weights"]
    assert shipped.training["study"] == {"id": "twin-hour", "registration": record["registration"]}
    assert len(shipped.to_bytes()) < 10_000_000


def test_it_plays_at_once_and_sees_a_fork(tmp_path):
    script = "position fen 4k3/pp3ppp/q7/3N4/8/8/PP3PPP/6K1 w - - 0 1\ngo nodes 400\n"
    command = [sys.executable, "-m", "delegate", "uci", "default"]
    said = subprocess.run(command, input=script, cwd=tmp_path, capture_output=True, text=True)
    assert said.stdout.splitlines()[-1].split()[:2] == ["bestmove", "d5c7"]


def test_a_run_of_the_same_name_is_not_passed_over_in_silence(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    own = Path("default", checkpoint_key(1))
    own.parent.mkdir(parents=True)
    own.write_bytes(untrained("sparse-8").to_bytes())
    assert open_checkpoint("./default").architecture.name == "sparse-8"
    assert open_checkpoint("default").architecture.name == "twin-128"
    assert "write ./default" in capsys.readouterr().err


@pytest.mark.parametrize("fen", ["8/8/8/4k3/8/8/8/KR6 w - - 0 1", "kq6/8/8/8/3K4/8/8/8 w - - 0 1"])
def test_it_mates_a_bare_king(fen):
    player, game = resolve_own("default", PlayerSettings(sims=2000)).native, Game(fen)
    search, searcher = player.search(), player.searcher()
    while not game.ending:
        search.begin(game)
        searcher.run([search])
        game.play(search.choose())
    assert game.ending == "checkmate"
