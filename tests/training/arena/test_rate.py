import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from delegate.runtime.errors import InputError
from training.arena import ladder as ladder_module
from training.arena.audit import recompute
from training.arena.documents import parse
from training.arena.ladder import Ladder, Measurements, rungs_between
from training.arena.play.entrants import stockfish_at
from training.arena.play.handicap import choice_depth
from training.arena.rate import RateSettings, rate, round_end, steer
from training.arena.results.pgn import read
from training.arena.results.rating import Anchor, Link, estimate, rating_of, require_one_scale
from training.arena.results.text import facts, rating_text

ORIGIN = Anchor(1800, 1800, ())
ABOVE = Anchor(1900, 1800, (Link(1900, 250, 30),))
TOP = Anchor(2000, 1800, (*ABOVE.chain, Link(2000, 250, 40)))
PLACES = {anchor.rung: anchor.place for anchor in (ORIGIN, ABOVE, TOP)}
EVEN = [10, 5, 20, 5, 10]


@pytest.fixture
def shipped_ladder():
    ladder = Ladder(stockfish_at(None))
    if not ladder.measurements().links:
        pytest.skip("this Stockfish's ladder is not shipped, and would have to be measured first")
    return ladder


@pytest.fixture
def against(pair):
    def make(anchor, results, first=0):
        tags = {"Scale": "test", **anchor.to_tags()}
        return [pair(first + n, points, **tags) for n, points in enumerate(results)]

    return make


def test_each_version_picks_its_move_at_its_own_depth():
    labels = (1350, 1800, 2000, 2200)
    assert [choice_depth(label, floor=1350) for label in labels] == [1, 5, 7, 10]
    assert [choice_depth(label, floor=1320) for label in labels] == [1, 4, 5, 6]


def test_the_rungs_come_from_the_engines_range():
    assert rungs_between(1350, 1850) == [1350, 1500, 1600, 1700, 1800]
    assert rungs_between(1320, 3190)[::17] == [1320, 3100]


def test_a_rung_counts_at_its_place_and_brings_the_ladders_error():
    at_origin, none = estimate({ORIGIN: EVEN})
    at_top, error = estimate({TOP: EVEN})
    assert (at_origin.elo, none, at_top.elo, error) == (1800, 0, 2300, 50)
    assert at_top.error == pytest.approx(math.hypot(at_origin.error, 50), abs=0.02)


def test_a_link_that_two_rungs_share_does_not_average_out():
    _, error = estimate({ABOVE: [5, 5, 10, 10, 20], TOP: [20, 10, 10, 5, 5]})
    assert error == pytest.approx(math.hypot(30, 40 / 2), abs=0.1)


def test_play_moves_to_the_nearest_rung_and_climbs_when_it_must():
    rungs = [1700, 1800, 1900, 2000, 2100]
    assert steer({}, rungs, PLACES) == 1800
    assert steer({ORIGIN: EVEN}, rungs, PLACES) == 1800
    assert steer({ORIGIN: [0, 0, 0, 0, 4]}, rungs, PLACES) == 1900
    assert steer({ORIGIN: [4, 0, 0, 0, 0]}, rungs, PLACES) == 1700
    assert steer({TOP: [0, 0, 0, 1, 9]}, rungs, PLACES) == 2100
    assert steer({TOP: [0, 0, 0, 1, 9]}, rungs[:-1], PLACES) == 2000
    assert [round_end(pairs) for pairs in (0, 3, 4, 8, 12, 18)] == [4, 4, 8, 12, 18, 27]


def test_a_far_anchor_has_no_say(against):
    near = against(TOP, [(2, 0), (0, 0), (2, 2), (1, 1)] * 10)
    rating = rating_of(against(ORIGIN, [(2, 2), (2, 0)], first=40) + near)
    assert [anchor.used for anchor in rating.anchors] == [False, True]
    assert (rating.elo, rating.interval) == (2300, rating_of(near).interval)


def test_with_no_anchor_near_the_figure_is_withheld(against):
    rating = rating_of(against(ORIGIN, [(0, 0)] * 30 + [(0, 1)]))
    assert "only a distance from UCI_Elo 1800" in rating.withheld
    shown = facts(rating)
    assert (shown["elo"], shown["anchors"][0]["elo"], shown["bound"]) == (None, None, "upper")
    assert shown["interval"][1] == 1400
    assert "withheld (at most 1400)" in rating_text(rating, "")
    assert f"{rating.elo:.0f}" not in rating_text(rating, "")


def test_a_sound_rating_is_shown(against):
    shown = facts(rating_of(against(ORIGIN, [(2, 0), (0, 0), (2, 2)])))
    assert (shown["elo"], shown["withheld"]) == (1800, None)


def test_anchors_that_disagree_give_no_rating(against):
    even = [(2, 0), (0, 0), (2, 2)] * 30
    rating = rating_of(against(ORIGIN, even) + against(ABOVE, even, first=90))
    assert "anchors disagree" in rating.withheld
    assert facts(rating)["elo"] is facts(rating)["interval"] is None


def test_ratings_on_two_scales_are_not_compared(against):
    rating = rating_of(against(ORIGIN, [(2, 0)]))
    scales = [RateSettings().scale(), RateSettings(anchor=1800).scale()]
    require_one_scale([rating, rating])
    with pytest.raises(InputError, match="different scales"):
        require_one_scale(replace(rating, scale=scale) for scale in scales)


def test_the_shipped_ladder_rises(shipped_ladder):
    placed = shipped_ladder.anchors()
    for highest in (1900, "nodes=16000"):
        places = [placed[rung].place for rung in shipped_ladder.up_to(highest)]
        assert len(places) >= 6
        assert places == sorted(places)


def test_a_strong_player_climbs_by_nodes(shipped_ladder, player):
    pgn = Path("strong.pgn")
    # Stockfish seeds its handicap from the clock, so the player must be far above the origin.
    rating, _ = rate(player("default", sims=2000), RateSettings(games=10), pgn)
    origin, higher = rating.anchors
    assert (origin.uci_elo, higher.uci_elo) == (1800, None)
    assert f"nodes={higher.nodes}" in higher.setup
    assert higher.place == shipped_ladder.anchors()[f"nodes={higher.nodes}"].place
    assert f"{higher.nodes:,} nodes" in rating_text(rating, pgn)
    assert recompute(pgn) == rating


def test_a_highest_rung_by_uci_elo_keeps_to_those(shipped_ladder):
    assert shipped_ladder.up_to(RateSettings(highest_rung="2000").highest_rung)[-2:] == [1900, 2000]


def test_a_weak_player_goes_down_the_ladder_and_can_be_continued(shipped_ladder, player):
    weak, pgn = player(sims=1), Path("weak.pgn")
    rate(weak, RateSettings(games=8), pgn)
    kept = read(pgn)
    rating, _ = rate(weak, RateSettings(games=10), pgn)

    lower, origin = rating.anchors
    assert lower.uci_elo < origin.uci_elo == 1800
    assert lower.place == shipped_ladder.anchors()[lower.uci_elo].place
    assert rating.ladder_error > 0
    assert rating.elo < 1800
    assert read(pgn)[:8] == kept
    assert recompute(pgn) == rating


def test_play_stops_at_the_wanted_precision(player):
    # Games this short are draws, whose interval narrows in a known way.
    settings = RateSettings(anchor=1350, precision=100, max_plies=1)
    rating, _ = rate(player(sims=1), settings)
    assert (rating.games, rating.elo, rating.ladder_error) == (16, 1350, 0)
    assert "anchor: UCI_Elo 1350 at depth 8 is 1350" in rating.scale

    short, _ = rate(player(sims=2), settings.model_copy(update={"games": 4}))
    assert "ran out before the interval was within 100" in short.warnings[-1]


def test_another_versions_ladder_is_measured_once(monkeypatch, capsys):
    monkeypatch.setattr(ladder_module, "LINK_PAIRS", 1)
    stockfish = stockfish_at(None)._replace(name="Stockfish 99")
    assert list(Ladder(stockfish).anchors()) == [1800]

    measured = Ladder(stockfish).chain(1700)
    assert "Placing Stockfish 99 at UCI_Elo 1700" in capsys.readouterr().err
    assert Ladder(stockfish).chain(1700) == measured
    assert sorted(Ladder(stockfish).anchors()) == [1700, 1800]
    assert capsys.readouterr().err == ""


def test_sharpening_a_weakened_rung_adds_to_its_shipped_games(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(ladder_module, "SHIPPED", tmp_path)
    stockfish = stockfish_at(None)._replace(name="mine")
    shipped = Measurements(stockfish="mine", sha256="", links={1700: EVEN})
    (tmp_path / "mine.json").write_text(shipped.to_json())

    Ladder(stockfish).chain(1700, pairs=sum(EVEN) + 1)

    link = Ladder(stockfish).measurements().links[1700]
    assert sorted(new - old for new, old in zip(link, EVEN, strict=True)) == [0, 0, 0, 0, 1]
    assert sum(len(list(read(path))) for path in tmp_path.rglob("*.pgn")) == 2


def test_the_command_shows_the_ladder(shipped_ladder, delegate):
    rungs = json.loads(delegate("rate", "--ladder", "--json").stdout)["rungs"]
    origin = {"uci_elo": 1800, "depth": 8, "nodes": None, "place": 1800, "error": 0, "games": 0}
    assert origin in rungs
    assert 4000 in [rung["nodes"] for rung in rungs]
    assert "doubling up to" in delegate("rate", "material", "--rung", "nodes=3000").stderr
    assert delegate("rate", "material", "--rung", 1850).returncode == 2
    assert delegate("rate", "material", "--anchor", 1000).returncode == 2


def test_the_stored_sample_gives_its_rating_without_a_ladder(fixtures):
    rating = recompute(fixtures / "games" / "rating.pgn")
    (anchor,) = rating.anchors
    assert anchor.place == pytest.approx(1800 - 168.4 - 70.4)
    assert rating.ladder_error == pytest.approx(math.hypot(78.3, 94.0), abs=0.01)
    assert (rating.elo, rating.bound) == (1989.69, "upper")


def test_a_ladder_of_the_first_release_opens(fixtures):
    path = fixtures / "games" / "ladder.json"
    assert parse(Measurements, path.read_bytes(), path).links[1900] == [0, 0, 10, 4, 26]
