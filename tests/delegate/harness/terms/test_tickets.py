import random

import pytest
from simulated import campaign_by_tickets, tried

from delegate.harness.terms import tickets


def test_the_looks_and_the_tickets_add_up_to_the_bound():
    assert tickets.TICKETS * sum(
        look.share for look in tickets.LOOKS
    ) * tickets.ERROR_RATE / 2 == pytest.approx(0.05)


@pytest.mark.parametrize("is_coin", [False, True])
def test_a_campaign_of_useless_ideas_rarely_lands_one_however_long_it_runs(is_coin):
    rng = random.Random(1)
    draw = (lambda: rng.choice([-1, 1])) if is_coin else None
    assert sum(bool(campaign_by_tickets([0] * 500, rng, draw)) for _ in range(400)) <= 24


@pytest.mark.parametrize(("gain", "least"), [(0.25, 0.5), (1, 0.95)])
def test_a_real_gain_that_passes_the_screen_is_confirmed(gain, least):
    rng = random.Random(2)
    passed = [each for each in (tried(gain, rng) for _ in range(300)) if each.is_ticketed]
    assert sum(each.lands for each in passed) > least * len(passed)
