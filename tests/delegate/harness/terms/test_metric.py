import os
import random

import pytest

from delegate.harness import runner
from delegate.harness.gate import checks, measure
from delegate.harness.gate.measure import Meter, value_in
from delegate.harness.orders import attempts, holding
from delegate.harness.state.decisions import Allowed
from delegate.harness.terms.metric import LOOKS, Claim, gain_of
from delegate.runtime.errors import SetupError
from delegate.runtime.processes import Place, kept

from project import amend

BRIEF = """---
metric: {run: 'echo $(cat speed) >> "%s"; echo "{\\"s\\": $(cat speed)}"', key: s, better: higher,
  by: 5%%, repeats: 4}
limits: {quiet_minutes: 0}
---
Go faster.
"""


def passes(better, gain, noise, trials=1000):
    rng, metric = random.Random(1), Claim(run="x", key="k", better=better, by="5%")
    factor = 1 + gain if better == "higher" else 1 - gain

    def verdict():
        """As the harness comes to it, by taking more pairs while the answer is open."""
        pairs = []
        for look in LOOKS:
            while len(pairs) < look * metric.repeats:
                pairs.append([rng.gauss(1, noise), factor * rng.gauss(1, noise)])
            if (found := gain_of(metric, pairs).verdict) != "too noisy to tell":
                break
        return found

    return sum(verdict() == "clears" for _ in range(trials)) / trials


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_nothing_seldom_passes_and_a_real_gain_does(better):
    tries = 6  # The first, and one for each resume.
    assert all(tries * passes(better, 0, noise) <= 0.05 for noise in (0.05, 0.2, 0.6))
    assert passes(better, 0.2, 0.05) >= 0.9


@pytest.mark.parametrize(
    ("by", "better", "base", "branch", "clears"),
    [
        ("5%", "higher", 100, 105, True),
        ("5%", "higher", 100, 104, False),
        ("0%", "higher", 100, 100, False),
        ("5%", "lower", 100, 120, False),
        ("5%", "higher", -100, -90, True),
        ("0.5", "lower", 0, -1, True),
    ],
)
def test_an_exact_metric_is_judged_exactly(by, better, base, branch, clears):
    metric = Claim(run="x", key="k", better=better, by=by)

    assert gain_of(metric, [[base, branch]] * 3).verdict == ("clears" if clears else "falls short")


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ('{"a": {"b": 1}}\nnoise\n{\n  "a": {\n    "b": 2\n  }\n}\n', 2),
        ('{"a.b": 3}', 3),
        ('{"a": {"b": 1}}\ndone', None),
        ('{"a": {"b": NaN}}', None),
        ('{"a": {"b": "7"}}', None),
    ],
)
def test_the_value_comes_from_the_object_printed_last(output, value):
    assert value_in(output, "a.b") == value


@pytest.fixture
def order(project):
    """The file to which the metric appends each value that it gives."""
    path = project.outside / "order"
    project.configure({"speed": "100", "briefs/job.md": BRIEF % path}, writable=[str(path.parent)])
    return path


def test_a_claim_lands_only_once_the_harness_has_measured_it(project, order):
    project.work("echo 103 > speed")

    assert "does not clear the 5%" in project.land().conversation.prompt
    assert order.read_text().split() == ["100", "103", "103", "100"] * 2
    project.land()
    assert len(order.read_text().split()) == 8  # The same code gets no second roll of the dice.

    project.work("echo 120 > speed")
    assert project.land().outcome == "landed"
    assert "the metric names**, as they are not protected: `speed`" in project.read(
        "summaries/job.md"
    )
    assert "base 100, branch 120" in project.read("summaries/job.md").partition("## Verified")[2]


def test_a_measurement_beside_other_work_says_so(project, order, tmp_path):
    project.work("echo 120 > speed")
    busy = Place(tmp_path, dict(os.environ), "another")

    with kept(["sh", "-c", "for n in 1 2 3; do yes >/dev/null & done; wait"], busy, tmp_path / "l"):
        project.land()

    assert "were still busy" in project.read("summaries/job.md")


def test_a_metric_that_fails_on_the_base_is_not_the_agents_to_mend(project, order):
    project.commit({"speed": "oops"})
    project.work("echo 120 > speed")

    with pytest.raises(SetupError, match="on the base"):
        project.land()


def test_of_several_attempts_the_best_lands_and_the_rest_are_kept(project, order):
    names = ["a", "b", "c"]
    for name, speed in zip(names, (110, 150, 130), strict=True):
        project.write({f"briefs/{name}.md": project.read("briefs/job.md")})
        project.work(f"echo {speed} > speed", name)
        with holding.taking(project.repository, name, project.view) as held:
            amend(
                held.log.journal,
                status={"outcome": None, "phase": "checking"},
                order={"lands_as": "job"},
            )
            runner.advance(held, Allowed(agent=False, landing=False))

    attempts.land_best(project.repository, names, project.view)

    assert [project.run_of(name).outcome for name in names] == ["discarded", "landed", "discarded"]
    assert "branch 150" in project.read("summaries/job.md")
    assert "Chosen from 3 attempts" in project.read("summaries/job.md")
    assert project.sh("git show refs/delegate/c/1/work:speed") == "130"
    assert order.read_text().split().count("150") == 3 * 4  # At its gate, in the ranking, afresh.


def test_more_pairs_find_a_gain_that_the_first_ten_would_miss():
    assert passes("higher", 0.12, 0.08) >= 0.9


def test_a_measurement_that_stays_open_says_so_in_words_and_numbers(project, monkeypatch):
    monkeypatch.setattr(measure, "PROGRESS_SECONDS", 0)
    count = f'"{project.outside}/count"'
    swing = f'echo >> {count}; echo "{{\\"s\\": $((100 + $(wc -l < {count}) % 3 * 60))}}"'
    brief = "---\nmetric: {run: sh swing.sh, key: s, better: higher, by: 5%, repeats: 3}\n---\nGo."
    files = {"swing.sh": swing, "briefs/job.md": brief}
    project.configure(files, writable=str(project.outside), **{"limits.quiet_minutes": 0})
    project.work()

    prompt = project.land().conversation.prompt

    assert "too noisy to tell" in prompt
    assert "Fix this" not in prompt
    figures = project.json("show", "job")["measurement"]
    assert (figures["verdict"], figures["pairs"]) == ("too noisy to tell", 24)
    assert figures["low"] < figures["by"] < figures["high"]
    assert any(line.startswith("Pair 1 of 3") for line in project.said)


def test_a_quick_check_fails_before_anything_is_measured(project, order, monkeypatch):
    monkeypatch.setattr(checks, "QUICK_MINUTES", 0.04)
    keys = {"writable": str(order.parent), "checks": ["sleep 4", "grep -qx 100 speed"]}
    project.configure(**keys)
    project.work("echo 120 > speed")

    assert "`grep -qx 100 speed` failed" in project.land().conversation.prompt
    assert not order.exists()


def test_the_bases_build_is_kept_between_tries(project, order):
    project.configure(writable=str(order.parent), setup="echo built $(cat speed)")
    held = project.prepare()
    meter = Meter(held.checker, held.terms, held.terms.brief.settings.metric, project.tip)
    project.said.clear()

    assert meter.base() == meter.base()
    assert project.said.count("built 100") == 1


def test_a_comparison_finds_the_bases_build_though_set_up_only_linked_to_it(project):
    brief = "---\nmetric: {run: sh duel.sh, key: s, better: higher, versus: true, repeats: 3}\n"
    brief += "limits: {quiet_minutes: 0}\n---\nGo faster."
    duel = 'echo "{\\"s\\": $(( $(cat built) - $(cat "$DELEGATE_BASE_DIR/built") ))}"'
    files = {"speed": "100", "briefs/job.md": brief, "duel.sh": duel, ".gitignore": "built"}
    project.configure(files, setup="cp speed ~/cached && ln -sf ~/cached built")
    project.work("echo 120 > speed")

    run = project.land()

    assert (run.outcome, run.measurement.figures.gain) == ("landed", 20)
