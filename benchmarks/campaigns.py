"""The campaign rule by simulation, beside keeping any gain, and the harness's own time per idea.

Usage: python benchmarks/campaigns.py [CAMPAIGNS]
"""

import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parent.parent / "tests" / "support"))

from simulated import CLAIM, campaign_by_tickets, tried

from delegate.harness.campaigns import briefing, page
from delegate.harness.state.ledger import Campaign, Figure, Idea, editing

from project import Project

IDEAS = 100


def keeping_any_gain(gains: list[float], rng: random.Random) -> list[float]:
    return [gain for gain in gains if rng.gauss(gain, 1) > 0]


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
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder) / "repo")
        leader = project.prepare().log.run
        for size in (10, 500):
            with editing(project.repository, "job") as ledger:
                ledger.campaigns = [Campaign(first="", hours=1, metric=CLAIM.model_dump())]
                one = Idea(
                    name="a", campaign=1, title="t" * 60, lesson="l" * 600, outcome="screened out"
                )
                ledger.ideas = [one.model_copy(update={"screen": Figure(estimate=0)})] * size
            began = time.perf_counter()
            for _ in range(20):
                with editing(project.repository, "job") as ledger:
                    briefing.briefing(project.repository, ledger, one)
                    page.page_of(ledger, leader, has_landed=False)
            taken = (time.perf_counter() - began) / 20
            print(f"at {size} ideas, an entry in the ledger takes {1000 * taken:.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
