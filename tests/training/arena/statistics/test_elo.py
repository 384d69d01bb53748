import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from training.arena.statistics import elo
from training.arena.statistics.likelihood import at_score, at_signal
from training.arena.statistics.sprt import Sprt

pentanomials = st.lists(st.integers(0, 40) | st.just(0), min_size=5, max_size=5).filter(any)


def test_a_long_match_agrees_with_the_textbook_formulas():
    counts = [300, 2100, 4800, 2400, 400]
    scores = np.repeat(np.linspace(0, 1, 5), counts)
    error = scores.std() / math.sqrt(len(scores))
    low, middle, high = (
        -400 * math.log10(1 / (scores.mean() + z * error) - 1) for z in (-1.96, 0, 1.96)
    )

    found = elo.difference(counts)
    assert (found.elo, *found.interval) == pytest.approx((middle, low, high), abs=0.02)
    signal = (scores.mean() - 0.5) / scores.std() / math.sqrt(2)
    assert elo.normalized(counts).elo == pytest.approx(signal * 800 / math.log(10), abs=0.01)


def test_a_clean_sweep_is_a_bound_that_rises_with_its_length():
    short, long = elo.difference([0, 0, 0, 0, 10]), elo.difference([0, 0, 0, 0, 100])
    assert short.bound == long.bound == "lower"
    assert 0 < short.interval[0] < long.interval[0] < long.elo < long.interval[1] == elo.HORIZON
    # At the bound, twenty wins in a row have a chance of about 2.5%.
    assert elo.expected_score(short.interval[0]) ** 20 == pytest.approx(0.025, abs=0.005)


def test_a_sweep_is_on_the_winners_side_however_short():
    assert elo.difference([0, 0, 0, 0, 2]).elo == -elo.difference([2, 0, 0, 0, 0]).elo == 470.44


@settings(max_examples=8)
@given(st.lists(pentanomials, min_size=1, max_size=3))
@example([[0, 0, 0, 1, 19]])
@example([[2, 0, 0, 0, 0], [4, 0, 0, 0, 0]])
def test_half_a_point_more_never_gives_a_lower_figure(results):
    places = [1800, 2050, 1650]
    for anchor, counts in enumerate(results):
        for score in (score for score in range(4) if counts[score]):
            better = [list(each) for each in results]
            better[anchor][score] -= 1
            better[anchor][score + 1] += 1
            was, now = (elo.fit(list(zip(places, x, strict=False))) for x in (results, better))
            assert now.elo > was.elo


def test_normalized_elo_is_withheld_where_a_point_more_would_lower_it():
    assert elo.normalized([0, 0, 0, 9, 1]) is elo.normalized([0, 0, 0, 5, 5]) is None


@pytest.mark.parametrize(("pairs", "score"), [(4, 0.5), (10, 0.6), (10, 0.8), (50, 0.6)])
def test_the_normalized_interval_seldom_misses_however_short_the_match(pairs, score):
    chances = [(1 - score) ** 2, 0, 2 * score * (1 - score), 0, score**2]
    truth = (score - 0.5) / math.sqrt(score * (1 - score)) * elo.NORMALIZED_ELO_PER_SIGNAL
    found = map(elo.normalized, np.random.default_rng(0).multinomial(pairs, chances, 2000).tolist())
    misses = sum(not x.interval[0] <= truth <= x.interval[1] for x in found if x)
    assert misses / 2000 < 0.05 + 3 * math.sqrt(0.05 * 0.95 / 2000)


def test_nothing_but_draws_is_not_certainty():
    assert elo.difference([0, 0, 10, 0, 0]).error > 50
    assert elo.normalized([0, 0, 10, 0, 0]) is None


def test_no_evidence_allows_anything():
    assert elo.difference([0] * 5).interval == (-elo.HORIZON, elo.HORIZON)
    assert elo.superiority([0] * 5) == 0.5


@settings(derandomize=True, deadline=None)
@given(pentanomials)
def test_swapping_sides_mirrors_every_figure(counts):
    ours, theirs = elo.difference(counts), elo.difference(counts[::-1])
    assert ours.interval[0] <= ours.elo <= ours.interval[1]
    assert (ours.elo, *ours.interval) == pytest.approx(
        (-theirs.elo, -theirs.interval[1], -theirs.interval[0]), abs=0.02
    )
    assert elo.superiority(counts) + elo.superiority(counts[::-1]) == pytest.approx(1, abs=1e-5)
    assert (elo.superiority(counts) > 0.975) == (ours.interval[0] > 0)
    assert Sprt(-5, 5).llr(counts) == pytest.approx(-Sprt(-5, 5).llr(counts[::-1]), abs=1e-4)


def test_two_opponents_give_one_rating():
    # 75% against the one and 25% against the other.
    found = elo.fit([(1600, [0, 10, 20, 30, 40]), (1982, [40, 30, 20, 10, 0])])
    assert found.elo == pytest.approx(1791, abs=0.1)
    assert found.error < elo.difference([0, 10, 20, 30, 40]).error / 1.3


def best_likelihood(counts, constraint):
    counts, scores = np.array(counts), np.linspace(0, 1, len(counts))

    def moments(shares):
        return shares @ scores, math.sqrt(abs(shares @ scores**2 - (shares @ scores) ** 2))

    observed = counts / counts.sum()
    found = minimize(
        lambda shares: -observed @ np.log(shares / observed),
        observed,
        bounds=[(1e-9, 1)] * len(counts),
        constraints=[
            {"type": "eq", "fun": lambda shares: shares.sum() - 1},
            {"type": "eq", "fun": lambda shares: constraint(*moments(shares))},
        ],
        tol=1e-13,
    )
    return -found.fun * counts.sum()


@pytest.mark.parametrize("counts", [[12, 40, 90, 61, 17], [30, 5, 44], [1, 2, 50, 9, 3]])
def test_likelihoods_agree_with_a_general_optimizer(counts):
    by_score = best_likelihood(counts, lambda mean, _: mean - 0.48)
    by_signal = best_likelihood(counts, lambda mean, spread: mean - 0.5 - 0.05 * spread)
    assert at_score(counts, 0.48) == pytest.approx(by_score, abs=1e-4)
    assert at_signal(counts, 0.05) == pytest.approx(by_signal, abs=1e-4)


def test_bayeselo_without_draws_is_ordinary_elo():
    counts = [400, 0, 470]
    assert Sprt(0, 9, model="bayesian").llr(counts) == pytest.approx(
        Sprt(0, 9, model="logistic").llr(counts), abs=1e-3
    )
