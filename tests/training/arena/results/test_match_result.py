import numpy as np

from training.arena.results.match_result import RunningResult, match_result
from training.arena.results.pgn import PairedGames
from training.arena.statistics import elo
from training.arena.statistics.sprt import Sprt
from training.arena.statistics.stopping import after_stopping

MIXED = [(2, 0), (2, 1), (1, 1), (0, 1), (2, 2), (0, 0)]


def test_repeated_games_are_counted_and_leave_the_interval_alone(pair):
    distinct = [pair(n, points) for n, points in enumerate(MIXED)]
    repeats = [pair(n, (1, 1), lines=("2.0", "2.1")) for n in range(6, 52)]
    once, repeated = match_result(distinct), match_result(distinct + repeats)

    assert (repeated.games, repeated.distinct_games, repeated.counted_pairs) == (104, 12, 6)
    assert (repeated.interval, repeated.los) == (once.interval, once.los)
    assert "92 of 104 games repeat" in repeated.warnings[0]


def test_a_pair_of_one_game_twice_weighs_as_one_game(pair):
    mirrored = match_result([pair(n, (1, 1), lines=(n, n)) for n in range(20)])
    assert mirrored.distinct_games == 20
    assert mirrored.interval == match_result([pair(n, (1, 1)) for n in range(10)]).interval


def test_repeated_games_cannot_pass_a_test(pair):
    tag = Sprt(0, 30).to_tag()
    same = [pair(n, (2, 2), lines=("x", "y"), Sprt=tag) for n in range(200)]
    assert match_result(same).sprt.accepted is None
    assert match_result([pair(n, (2, 2), Sprt=tag) for n in range(200)]).sprt.accepted == "H1"


def test_the_test_waits_for_slow_pairs(pair):
    """A's wins are quick and its losses slow, so in order of finishing it would pass."""
    pairs = [pair(n, (2, 2) if n % 3 == 0 else (0, 0)) for n in range(600)]
    games, standing = PairedGames(), RunningResult(Sprt(0, 30))
    for first, second in sorted(pairs, key=lambda pair: -pair[0].half_points):
        games.add(first)
        games.add(second)
        standing.catch_up(games.pairs)
    assert standing.accepted == "H0"


def test_many_games_at_the_ply_cap_get_a_warning(pair):
    played = [pair(n, (2, 0)) for n in range(9)]
    capped = [pair(n, (1, 1), Ending="ply_cap") for n in (9, 10)]
    assert match_result(played + capped[:1]).warnings == []
    assert "4 of 22 games were drawn at the ply cap" in match_result(played + capped).warnings[0]


def test_the_ply_cap_widens_the_interval_but_does_not_undo_a_lead(pair):
    def result(ending):
        won = [pair(n, (2, 2)) for n in range(20)]
        return match_result(won + [pair(n, (1, 1), Ending=ending) for n in range(20, 40)])

    drawn, capped = result("repetition"), result("ply_cap")
    assert (capped.elo, capped.interval) == (drawn.elo, (drawn.interval[0], elo.HORIZON))
    unknown = match_result([pair(n, (1, 1), Ending="ply_cap") for n in range(20)])
    assert unknown.interval == (-elo.HORIZON, elo.HORIZON)


def test_an_early_stop_does_not_lift_the_estimate():
    random, test, lead = np.random.default_rng(0), Sprt(0, 80, model="logistic"), 80
    plain, corrected = [], []
    for _ in range(200):
        counts = [0] * 5
        while not (accepted := test.accepted(counts)):
            counts[random.binomial(4, elo.expected_score(lead))] += 1
        plain.append(elo.difference(counts).elo)
        corrected.append(after_stopping(counts, test, accepted)[0].elo)
    assert abs(np.median(corrected) - lead) < 6 < np.median(plain) - lead
