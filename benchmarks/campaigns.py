"""The campaign rule by simulation, beside keeping any gain, and the harness's own time per idea.

Usage: python benchmarks/campaigns.py [CAMPAIGNS]
"""

import random
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import fmean, median

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from simulated import campaign_by_tickets, tried

from delegate.harness.state.ledger import Campaign, Figure, Idea, editing
from delegate.harness.terms.brief import load_brief

from project import Project
from scripts import Turns, bash, summarize

IDEAS = 100
BRIEF = "---\nmetric: {run: sh bench.sh, key: speed, better: higher}\nscope: [speed]\n---\nFaster."
BENCH = 'echo "{\\"speed\\": $(( $(cat speed) + $$ % 3 ))}"'


def keeping_any_gain(gains: list[float], rng: random.Random) -> list[float]:
    return [gain for gain in gains if rng.gauss(gain, 1) > 0]


def seconds_per_idea(earlier: int, more: int = 9) -> float:
    """Real ideas, scripted and screened out, after `earlier` ones that are only in the ledger."""
    began = {}

    def script(request):
        began.setdefault(request.prompts[0], time.monotonic())
        return Turns([bash("echo 90 > speed"), summarize()])(request)

    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder) / "repo")
        project.commit({"briefs/job.md": BRIEF, "bench.sh": BENCH, "speed": "100"})
        metric = load_brief(project.root / "briefs/job.md").settings.metric.model_dump()
        words = {"title": "t" * 60, "lesson": "l" * 600, "screen": Figure(estimate=-1)}
        with editing(project.repository, "job") as ledger:
            first = project.sh("git rev-parse main")
            ledger.campaigns = [Campaign(first=first, hours=1, metric=metric)]
            ledger.ideas = [
                Idea(name=f"job-idea-{number}", campaign=1, outcome="screened out", **words)
                for number in range(1, earlier + 1)
            ]
        with project.model(script):
            project.delegate("campaign", "briefs/job.md", "--ideas", str(earlier + more))
    return median(later - sooner for sooner, later in pairwise(began.values()))


def main(count: int = 2000) -> None:
    rng = random.Random(1)
    print(f"{count} campaigns of {IDEAS} ideas. Gains are in standard deviations of one pair.")
    for name, rule in (("tickets", campaign_by_tickets), ("keep any gain", keeping_any_gain)):
        useless = fmean(bool(rule([0] * IDEAS, rng)) for _ in range(count))
        mixed = [
            rule(rng.choices([1, 0, -0.5], [10, 45, 45], k=IDEAS), rng) for _ in range(count // 10)
        ]
        true, false = (
            fmean(sum((g > 0) == good for g in each) for each in mixed) for good in (True, False)
        )
        print(
            f"{name}: lands a useless idea in {useless:.1%}. "
            f"With ten good ones, {true:.1f} true and {false:.2f} false"
        )
    for gain in (0.25, 0.5, 1, 2):
        trials = [tried(gain, rng) for _ in range(count)]
        passed = [each for each in trials if each.is_ticketed]
        print(
            f"a gain of {gain}: passes the screen {len(passed) / count:.0%}, is then confirmed "
            f"{fmean(each.lands for each in passed):.0%}, "
            f"on {fmean(each.pairs for each in passed):.0f} pairs"
        )
    for earlier in (0, 500):
        print(f"after {earlier} ideas, one more takes {seconds_per_idea(earlier):.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
