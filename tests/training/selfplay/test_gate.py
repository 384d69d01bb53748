import math
import runpy
from pathlib import Path

import pytest

from delegate.runtime.store import Store
from training.arena.play.entrants import enter
from training.arena.play.side import SideSettings
from training.arena.results import pgn
from training.selfplay.gate import PGN, can_be_passed, play_gate, promotes

simulate = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/gate.py"))["simulate"]
sizes = pytest.mark.parametrize("trials", [150, pytest.param(2000, marks=pytest.mark.soak)])


@sizes
def test_an_equal_candidate_is_promoted_one_time_in_twenty(trials):
    share, _ = simulate(lead=0, draws=0, trials=trials)
    assert share <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / trials)


@sizes
def test_one_that_is_40_elo_stronger_is_promoted_nine_times_in_ten(trials):
    share, _ = simulate(lead=40, draws=0, trials=trials)
    assert share >= 0.9


@pytest.mark.parametrize(
    ("sims", "cap", "accepted"), [((40, 1), 200, "H1"), ((1, 40), 200, "H0"), ((40, 1), 6, None)]
)
def test_only_the_test_promotes_and_the_cap_never_does(tiny, sims, cap, accepted):
    candidate, champion = (enter("material", SideSettings(sims=each)) for each in sims)
    settings = tiny(gate_games=cap, max_plies=300)
    gate = play_gate(Store("gate"), candidate, champion, settings, 0, None)
    assert (gate.sprt.accepted, promotes(gate.sprt)) == (accepted, accepted == "H1")
    assert gate.games < cap if accepted else gate.games == cap and gate.score > 0.55


@pytest.mark.parametrize(
    ("games", "openings", "possible"), [(72, 36, True), (70, 5000, False), (1200, 35, False)]
)
def test_a_gate_may_be_too_short_for_anyone_to_pass(tiny, games, openings, possible):
    assert can_be_passed(tiny(gate_games=games).gate(), openings) == possible


def test_games_that_were_begun_on_other_terms_are_set_aside(tiny):
    player = enter("material", SideSettings(sims=1))
    for max_plies in (1, 2, 3):
        play_gate(Store("gate"), player, player, tiny(max_plies=max_plies), 0, None)
    kept = {path.name: pgn.read(path)[0].tags["MaxPlies"] for path in Path("gate").iterdir()}
    assert kept == {"abandoned-1.pgn": "1", "abandoned-2.pgn": "2", PGN: "3"}


def test_gates_share_no_opening_and_play_without_noise(run, capsys):
    outcome = run(rounds=3, gate_sims=5, max_plies=1)
    assert "no candidate can be promoted" in capsys.readouterr().err
    games = [g for n in (1, 2, 3) for g in pgn.read(Path(f"out/rounds/000{n}/gate/{PGN}"))]
    openings = {tuple(game.line[1].split()[:-3]) for game in games if game.round[1] == 0}
    assert len(games) == 12 and len(openings) == 6
    setup = outcome.rounds[0].gate.a.setup
    assert "sims=5 " in setup and "noise" not in setup and "temperature" not in setup
