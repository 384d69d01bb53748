import random
from statistics import fmean

from training.arena.statistics.elo import expected_score
from training.arena.statistics.spsa import Constant, Spsa

BEST = {"a": 3.0, "b": -2.0, "c": 0.0}


def loss(values):
    """8 Elo for a step from the best."""
    return sum(8 * (values[name] - best) ** 2 for name, best in BEST.items())


def tuned(seed, constants):
    spsa, dice = Spsa(constants, 2000, seed), random.Random(seed)
    for _ in range(250):
        first, second = spsa.rivals()
        chance = expected_score(loss(second) - loss(first))
        spsa.learn(sum(1 if dice.random() < chance else -1 for _ in range(16)))
    return spsa.best()


def test_noisy_games_lead_from_100_elo_below_the_best_to_within_5():
    constants = dict.fromkeys(BEST, Constant(0, 1, -10, 10))
    assert loss(dict.fromkeys(BEST, 0)) > 100
    assert fmean(loss(tuned(seed, constants)) for seed in range(20)) < 5


def test_a_constant_keeps_to_its_range():
    assert 0.5 < tuned(0, dict.fromkeys(BEST, Constant(0, 1, -1, 1)))["a"] <= 1
