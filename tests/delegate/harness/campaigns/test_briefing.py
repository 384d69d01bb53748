"""What an idea is told of the earlier ones."""

from delegate.harness.campaigns.briefing import briefing, share
from delegate.harness.orders import interventions
from delegate.harness.state.ledger import (
    Calibration,
    Campaign,
    CampaignLedger,
    Figure,
    Idea,
)

from project import shell


def test_the_briefing_stays_short_and_asks_for_a_new_course(project):
    def told(count):
        figure = Figure(estimate=1, pairs=10)
        kinds = ["landed", *["not confirmed"] * 9]
        ideas = [
            Idea(
                name=f"i{n}",
                campaign=1,
                title="t" * 100,
                lesson="l" * 600,
                confirmation=figure,
                outcome=kinds[n % 10],
            )
            for n in range(count)
        ]
        ledger = CampaignLedger(name="fast", campaigns=[Campaign(first="", hours=1)], ideas=ideas)
        return briefing(project.repository, ledger, Idea(name="new", campaign=1))

    assert len(told(500)) < 20_000
    assert "Change course" in told(500)
    assert "Change course" not in told(502)


def test_an_idea_is_told_how_noisy_the_earlier_gains_are(project):
    known = Calibration(value=0, noise=58.3, spread=0, pair_seconds=1, setup_seconds=1)
    ledger = CampaignLedger(
        name="fast",
        campaigns=[Campaign(first="", hours=1, calibration=known)],
        ideas=[Idea(name="old", campaign=1, outcome="screened out")],
    )
    assert "by about 58," in briefing(project.repository, ledger, Idea(name="new", campaign=1))


def test_an_idea_gets_the_patches_of_those_that_did_not_land(project):
    project.commit({"briefs/next.md": "# Go on\n"})
    project.work("echo 90 > speed; echo é > notes")
    interventions.discard(project.repository, "job", project.view)
    ideas = [Idea(name="job", campaign=1, outcome="screened out")]
    ledger = CampaignLedger(name="fast", campaigns=[Campaign(first="", hours=1)], ideas=ideas)
    project.prepare("next")
    share(project.repository, ledger, "next")
    applied = shell(project.worktree("next"), "git apply .shared/ideas/job.diff; cat speed notes")
    assert applied == "90\né"
    interventions.discard(project.repository, "next", project.view)
    assert not (project.root / ".git/delegate/runs/next/1/outputs/.shared").exists()
