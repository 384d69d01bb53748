import numpy as np
import pytest
from scipy import stats

from delegate.research.design import definition
from delegate.research.evidence.verdicts import verdict_of
from delegate.research.forecasting.power import MatchPower, Power
from delegate.research.statistics.intervals import Z95, Estimate, over_games, over_seeds
from delegate.research.statistics.levels import student_critical

TRIALS = 6000
ABOVE = definition.Test(prediction="P1", metric="s.m", above=20)
BELOW = definition.Test(prediction="P1", metric="s.m", below=20)


def share_supported(test, power, effect, spread=7):
    random, critical = np.random.default_rng(power.seeds), power.critical
    truth = test.threshold + test.direction * effect * spread
    draws = random.normal(truth, spread, (TRIALS, power.seeds)).tolist()
    if power.unit == "seeds":
        estimates = (over_seeds(values, critical) for values in draws)
    else:
        reach = Z95 * spread / 2**0.5
        other = Estimate(0, -reach, reach)
        sides = (Estimate(value, value - reach, value + reach) for (value,) in draws)
        estimates = (over_games(side, other, critical) for side in sides)
    return sum(verdict_of(test, estimate) == "supported" for estimate in estimates) / TRIALS


DESIGNS = [Power("seeds", 3, 1), Power("seeds", 6, 3), Power("seeds", 20, 2), Power("games", 1, 2)]


@pytest.mark.parametrize("power", DESIGNS, ids=str)
@pytest.mark.parametrize("test", [ABOVE, BELOW], ids=["above", "below"])
def test_the_stated_rates_hold_in_simulation(test, power):
    stated = power.false_support
    assert stated == pytest.approx(0.025 / power.tests)
    assert share_supported(test, power, effect=0) <= stated + 3 * (stated / TRIALS) ** 0.5
    assert share_supported(test, power, power.detectable) == pytest.approx(0.8, abs=0.02)
    assert power.chance(power.detectable) == pytest.approx(0.8)


def test_the_interval_is_scipys_paired_one_with_bonferronis_correction():
    arm, against = [12.0, 15.5, 9.0, 14.0, 11.0], [10.0, 11.0, 9.5, 10.0, 6.0]
    ours = over_seeds(np.subtract(arm, against).tolist(), Power("seeds", 5, 2).critical)
    assert ours[1:] == pytest.approx(stats.ttest_rel(arm, against).confidence_interval(0.975))


@pytest.mark.parametrize(
    ("low", "high", "above", "below"),
    [
        (21, 30, "supported", "refuted"),
        (10, 19, "refuted", "supported"),
        (19, 21, "inconclusive", "inconclusive"),
        (20, 30, "inconclusive", "inconclusive"),
        (20, 20, "inconclusive", "inconclusive"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(low, high, above, below):
    estimate = Estimate((low + high) / 2, low, high)
    assert (verdict_of(ABOVE, estimate), verdict_of(BELOW, estimate)) == (above, below)


def test_a_match_that_a_sweep_would_decide_is_not_called_hopeless():
    def reach(pairs):
        return MatchPower(Power("seeds", 3, 1), 0, pairs, 300 / (2 * pairs) ** 0.5, 20).detectable

    assert reach(pairs=1) is None
    assert 400 < reach(pairs=2) < 1000


def test_power_is_a_probability_far_out_in_the_tail():
    assert Power("seeds", 6, 1).chance(1e6) == pytest.approx(1)


@pytest.mark.parametrize("freedom", [1, 2, 3, 4, 5, 30, 999])
@pytest.mark.parametrize("level", [0.025, 0.001, 1e-7])
def test_the_critical_value_is_scipys(level, freedom):
    assert student_critical(level, freedom) == pytest.approx(stats.t.isf(level, freedom), rel=1e-6)


def test_seeds_that_changed_nothing_give_no_interval_unless_the_measure_is_exact(lab):
    lab.hook("DELEGATE_SEED=7")
    lab.edit("above = 2", "above = -1")
    (test,) = lab("study run cake --json").json["tests"]
    assert (test["verdict"], test["interval"]) == ("inconclusive", None)
    for text in (test["reason"], lab.report, lab("status").out):
        assert "is the same for every seed" in text
    lab("study audit")

    lab.edit("above = -1", "above = -1\nexact = true")
    lab.edit("[1, 2, 3]", "[4, 5, 6]")
    (test,) = lab("study run cake --json --amend exact").json["tests"]
    assert (test["counts_as"], test["interval"]) == ("supported", [test["estimate"]] * 2)


def test_arms_that_differ_alike_on_every_seed_get_the_unpaired_interval(lab):
    lab.hook(r'echo "{\"score\": $((${#DELEGATE_PARAMS} + DELEGATE_SEED))}"; exit 0')
    (test,) = lab("study run cake --json").json["tests"]
    reach = stats.t.ppf(0.975, 2) * (2 / 3) ** 0.5
    assert test["interval"] == pytest.approx([1 - reach, 1 + reach])


@pytest.mark.parametrize(
    ("odd", "even", "verdict"),
    [("3.2083716455", "2.7460937112", "inconclusive"), ("3.25", "2.75", "supported")],
)
def test_seeds_that_repeat_another_count_once_unless_chance_could_explain_it(
    lab, odd, even, verdict
):
    lab.edit("[1, 2, 3]", "[1, 2, 3, 4, 5, 6]")
    lab.edit("[arms.plain]", "")
    lab.edit('against = "plain"', "")
    score = f"$([ $((DELEGATE_SEED % 2)) = 1 ] && echo {odd} || echo {even})"
    lab.hook(rf'echo "{{\"score\": {score}}}"; exit 0')
    (test,) = lab("study run cake --json").json["tests"]
    assert test["verdict"] == verdict
    assert ("counted as 2" in test["scale"]) == (verdict == "inconclusive")


def test_nine_successes_in_ten_do_not_show_a_rate_above_two_thirds(lab):
    """At that rate they come up one time in ten, and Student's interval starts at 0.674."""
    lab.edit("[1, 2, 3]", str(list(range(10))))
    lab.edit("[arms.plain]", "")
    lab.edit('against = "plain"\nabove = 2', "above = 0.667")
    lab.hook(r'echo "{\"score\": $((DELEGATE_SEED > 0))}"; exit 0')
    assert lab("study run cake --json").verdicts == ["inconclusive"]


def test_a_measure_that_varies_keeps_its_interval_though_it_is_called_exact(lab):
    lab.edit("above = 2", "above = 10.1\nexact = true")
    assert lab("study run cake --json").verdicts == ["inconclusive"]


@pytest.mark.parametrize(("low", "high"), [(5, 5), (6, 9), (9, 3)])
def test_a_commands_own_interval_must_hold_its_value(lab, low, high):
    lab.edit("seeds = [1, 2, 3]", 'seeds = [1]\nunit = "games"')
    lab.edit('against = "plain"', "")
    lab.hook(f"""echo '{{"score": 5, "score_low": {low}, "score_high": {high}}}'; exit 0""")
    (test,) = lab("study run cake --json").json["tests"]
    assert (test["verdict"], test["interval"]) == ("inconclusive", None)
