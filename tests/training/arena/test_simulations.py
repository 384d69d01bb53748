"""Seeded matches between players of known strength. `-m soak -s` runs more, and prints rates."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq

from training.arena.rate import round_end, steer
from training.arena.results.rating import ORIGIN, Anchor, Link, estimate, near_anchors
from training.arena.statistics import elo
from training.arena.statistics.sprt import Sprt

OPENING_BIASES = np.linspace(-100, 100, 9)


def sizes(quick, long):
    return pytest.mark.parametrize("trials", [quick, pytest.param(long, marks=pytest.mark.soak)])


def pair_chances(lead, draw_elo):
    """Each opening favours one colour, and so ties the two games of its pair together."""

    def game(edge):
        win, loss = elo.expected_score(edge - draw_elo), elo.expected_score(-edge - draw_elo)
        return [loss, max(1 - win - loss, 0), win]

    return np.mean([np.convolve(game(lead + b), game(lead - b)) for b in OPENING_BIASES], axis=0)


def chances_at(target, draw_elo, measure=lambda chances: elo.difference(chances).elo):
    lead = brentq(lambda x: measure(pair_chances(x, draw_elo)) - target, -1800, 1800, xtol=0.01)
    return pair_chances(lead, draw_elo)


def assert_rate(what, hits, trials, low, high):
    print(f"\n{what}: {hits / trials:.1%} of {trials}")
    noise = 3 * math.sqrt(0.05 * 0.95 / trials)
    assert low - noise <= hits / trials <= high + noise


@sizes(250, 2000)
@pytest.mark.parametrize(
    ("truth", "pairs", "draw_elo"),
    [(0, 50, 30), (20, 500, 200), (100, 10, 100), (300, 50, 30), (500, 25, 30), (0, 25, 400)],
)
def test_intervals_cover_the_truth(truth, pairs, draw_elo, trials):
    matches = np.random.default_rng(1).multinomial(pairs, chances_at(truth, draw_elo), trials)
    intervals = (elo.difference(counts).interval for counts in matches.tolist())
    hits = sum(low <= truth <= high for low, high in intervals)
    # A short or lopsided match has few possible results, and its interval errs on the wide side.
    assert_rate(f"{truth} Elo, {pairs} pairs", hits, trials, 0.94, 0.96 if pairs > 25 else 1)


@sizes(80, 600)
@pytest.mark.parametrize("true_one", ["H0", "H1"])
@pytest.mark.parametrize("model", ["normalized", "logistic"])
def test_the_sprt_keeps_its_error_rates(model, true_one, trials):
    test, random = Sprt(0, 60, model=model), np.random.default_rng(2)
    measure = elo.normalized_lead if model == "normalized" else lambda x: elo.difference(x).elo
    truth = test.elo0 if true_one == "H0" else test.elo1
    chances = chances_at(truth, 100, measure)
    errors = 0
    for _ in range(trials):
        counts = [0] * 5
        while (accepted := test.accepted(counts)) is None:
            counts[random.choice(5, p=chances)] += 1
        errors += accepted != true_one
    assert_rate(f"{model} SPRT, wrong under {true_one}", errors, trials, 0.03, 0.05)


@sizes(60, 600)
def test_ratings_cover_the_truth_though_the_ladder_is_measured_too(trials):
    random, rungs = np.random.default_rng(3), [1600, 1700, 1800, 1900, 2000]
    true_places = {rung: ORIGIN + 2 * (rung - ORIGIN) for rung in rungs}
    chances = {lead: chances_at(lead, 30) for lead in range(-800, 801, 50)}
    hits = 0
    for _ in range(trials):
        anchors = {ORIGIN: Anchor(ORIGIN, ORIGIN, ())}
        for rung, inner in [(1700, 1800), (1600, 1700), (1900, 1800), (2000, 1900)]:
            link = random.multinomial(40, chances[true_places[rung] - true_places[inner]])
            gap = elo.difference(link.tolist())
            chain = (*anchors[inner].chain, Link(rung, gap.elo, gap.error))
            anchors[rung] = Anchor(rung, ORIGIN, chain)

        truth, evidence, pairs = int(random.choice(range(1400, 2201, 50))), {}, 0
        while pairs < 60:
            rung = steer(evidence, rungs, {r: anchor.place for r, anchor in anchors.items()})
            more = random.multinomial(round_end(pairs) - pairs, chances[truth - true_places[rung]])
            evidence[anchors[rung]] = (more + evidence.get(anchors[rung], 0)).tolist()
            pairs = round_end(pairs)
        low, high = estimate(near_anchors(evidence))[0].interval
        hits += low <= truth <= high
    assert_rate("ratings on a measured ladder", hits, trials, 0.94, 0.96)
