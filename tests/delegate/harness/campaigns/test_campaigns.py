"""Campaigns, through the real command and opencode."""

import json
import re

import pytest

from delegate.harness.backends.scripted import Reply
from delegate.harness.campaigns.briefing import briefing, share
from delegate.harness.orders import interventions
from delegate.harness.state.ledger import (
    Calibration,
    Campaign,
    CampaignLedger,
    Figure,
    Idea,
    editing,
)

from project import shell, summary, wait_for
from scripts import Turns, bash

BRIEF = """---
metric: {run: sh bench.sh, key: speed, better: higher}
scope: [speed, notes]
limits: {quiet_minutes: 0}
---
# Make it faster
"""
BENCH = 'echo "{\\"speed\\": $(( $(cat speed) + (DELEGATE_SEED + $$) % 3 ))}"'


def finish(title, status="done"):
    text = summary(status, f"I tried {title}.").replace(
        "\n## Result", f"\nSubject: {title}\n## Result"
    )
    return Reply(tool="write", arguments={"filePath": "SUMMARY.md", "content": text})


class Ideas:
    """A command for each idea. It notes the first prompt of each."""

    def __init__(self, *lines):
        self.lines, self.told = lines, {}

    def __call__(self, request):
        number = int(re.search(r"-idea-(\d+)`", request.prompts[0])[1])
        self.told[number] = request.prompts
        return Turns([bash(self.lines[number - 1], tokens=1000), finish(f"Idea | <b>{number}")])(
            request
        )


@pytest.fixture(autouse=True)
def subject(project):
    files = {"briefs/fast.md": BRIEF, "bench.sh": BENCH, "speed": "100"}
    project.configure(
        files,
        checks=["! grep -s broken notes"],
        notify=f"echo $DELEGATE_NAME >> {project.outside}/told",
    )


@pytest.fixture
def unconfined(monkeypatch):
    """Where the sandbox plays no part. It would double the time of each of a hundred samples."""
    monkeypatch.setenv("DELEGATE_SANDBOX", "off")


def outcomes(facts):
    return [idea["outcome"] for idea in facts["ideas"]]


def test_only_confirmed_ideas_land_and_the_total_is_measured_afresh(project, unconfined):
    script = Ideas(
        "echo 120 > speed",
        "echo 90 > speed",
        "echo 150 > speed; echo broken > notes",
        "echo 9 >> bench.sh",
        "echo 144 > speed",
    )
    with project.model(script, price=100):
        facts = project.json("campaign", "briefs/fast.md", "--ideas", "5")
        assert "has ended" in project.delegate("campaign", "briefs/fast.md", "--ideas", "9").err
    assert outcomes(facts) == ["landed", "screened out", "failed", "failed", "landed"]
    assert (facts["ended_by"], facts["confirmations_left"]) == ("ideas", 28)
    low, high = facts["total_gain"]["interval"]
    assert 40 < low < facts["total_gain"]["estimate"] < high < 47
    assert all(len(prompts) == 1 for prompts in script.told.values())
    assert "I tried Idea" in script.told[5][0]
    assert "+90" in project.delegate("diff", "fast-idea-2").out
    page = project.read("summaries/campaigns/fast.md")
    assert "The total gain in `speed` is +4" in page
    assert " <b>" not in page
    assert project.sh("git status --porcelain; ls worktrees; git rev-list --count main") == "5"
    assert (project.outside / "told").read_text() == "fast-campaign\n"
    assert project.delegate("show", "fast").out.count("The total gain") == 1


def test_a_confirmed_idea_that_fails_a_check_is_repaired_and_confirmed_again(project, unconfined):
    # As a slow check would, it fails only after the measurement.
    check = "! grep -qs broken notes || ! grep -qs '^..Confirmed' summaries/fast-idea-1.md"
    project.configure(checks=[check])
    script = Turns(
        [bash("echo 120 > speed; echo broken > notes"), finish("Faster")],
        [bash("rm notes"), finish("Faster")],
    )
    with project.model(script):
        done = project.delegate("campaign", "briefs/fast.md", "--ideas", "1", "--json")
    facts = json.loads(done.out)
    assert (outcomes(facts), facts["confirmations_left"]) == (["landed"], 19)
    assert "failed with exit code 1" in script.prompts[1]
    assert done.err.count("Confirmed: a gain") == 2
    assert project.sh("cat speed; git ls-files notes") == "120"


def test_a_confirmed_idea_is_kept_if_only_a_person_can_mend_its_check(project, unconfined):
    mended = project.outside / "mended"
    check = f"[ -f {mended} ] || grep -q 100 speed || ! grep -qs ^..Confirmed summaries/*.md"
    project.configure(checks=[check])
    script = Turns([bash("echo 120 > speed"), finish("Faster")], [finish("Faster", "blocked")])
    with project.model(script):
        facts = project.json("campaign", "briefs/fast.md", "--ideas", "1")
        assert outcomes(facts) == ["waits for you"]
        mended.touch()
        assert "Status: done" in project.delegate("land", "fast-idea-1", code=2).err
        shell(project.worktree("fast-idea-1"), "sed -i s/blocked/done/ SUMMARY.md")
        project.delegate("land", "fast-idea-1")
    assert project.read("speed") == "120\n"


def test_a_killed_campaign_goes_on_and_a_message_reaches_later_ideas(project):
    script = Ideas("echo 120 > speed", "sleep 2; echo 130 > speed; touch notes", "echo 80 > speed")
    command = ["campaign", "briefs/fast.md", "--ideas", "3"]
    with project.model(script):
        for moment in (
            lambda: (
                (run := project.run_of("fast-idea-1"))
                and "confirmation" in run.measurement.measured
            ),
            lambda: 2 in script.told,
        ):
            running = project.start(*command)
            wait_for(moment)
            running.kill()
            running.communicate()
        project.delegate("say", "fast", "Try caching")
        (project.repository.find("fast-campaign").folder / "seconds").write_text("3600")
        facts = project.json(*command)
    assert facts["hours"] > 1
    assert outcomes(facts) == ["landed", "landed", "screened out"]
    assert facts["confirmations_left"] == 28
    assert "Try caching" in script.told[3][0]


def test_it_ends_without_confirmations_and_again_has_a_bound_of_its_own(project, unconfined):
    script = Ideas("", "echo 120 > speed")
    with project.model(script):
        running = project.start("campaign", "briefs/fast.md")
        wait_for(lambda: project.run_of("fast-idea-1"))
        project.delegate("stop", "fast")
        running.communicate()
        with editing(project.repository, "fast") as ledger:
            ledger.ideas[0].tickets = list("0123456789")
        assert project.json("campaign", "briefs/fast.md")["ended_by"] == "confirmations"
        project.sh("rm -rf .git/delegate; git update-ref -d refs/delegate/campaigns/fast.json")
        assert project.json("campaign", "briefs/fast.md")["ended_by"] == "confirmations"
        facts = project.json("campaign", "briefs/fast.md", "--again", "--ideas", "1")
    assert (facts["campaign"], outcomes(facts)) == (2, ["landed"])
    assert "This is campaign 2" in project.read("summaries/campaigns/fast.md")


def test_a_metric_that_compares_the_two_ends_in_one_pull_request(project):
    brief = BRIEF.replace("sh bench.sh", "sh duel.sh").replace("higher", "higher, versus: true")
    lead = '$(cat speed) - $(cat "$DELEGATE_BASE_DIR/speed") + DELEGATE_SEED % 3 - 1'
    duel = f'echo "{{\\"speed\\": $(( {lead} ))}}"'
    project.configure(
        {"briefs/fast.md": brief, "duel.sh": duel}, pr_command="echo https://forge.invalid/1"
    )
    project.sh("git clone -q --bare . ../remote; git remote add origin ../remote")
    before = project.tip
    with project.model(
        Ideas("echo 110 > speed", "echo 1 > notes; sleep 1; echo 110 > speed"), price=1000
    ):
        facts = project.json("campaign", "briefs/fast.md", "--pr", "--jobs", "2", "--ideas", "2")
    assert outcomes(facts).count("landed") == 1
    assert (facts["state"], project.tip) == ("proposed", before)
    assert facts["total_gain"]["estimate"] == pytest.approx(10, abs=1)
    assert "summaries/campaigns/fast.md" in project.sh(
        "git ls-tree -r origin/delegate/fast-campaign"
    )


def test_it_gets_no_credit_for_the_users_commit_and_no_agent_writes_its_ledger(project):
    brief, bench = (
        BRIEF.replace("[speed, notes]", "['*']"),
        BENCH.replace("speed)", "speed) + $(cat own)"),
    )
    project.commit({"briefs/fast.md": brief, "bench.sh": bench, "own": "0"})
    forge = "mkdir -p summaries/campaigns; echo {} > summaries/campaigns/fast.json"
    ideas = Ideas("echo 120 > speed", f"echo 150 > speed; {forge}")

    def script(request):
        if not ideas.told:
            project.commit({"own": "100"})
        return ideas(request)

    with project.model(script):
        facts = project.json("campaign", "briefs/fast.md", "--ideas", "2")
    assert outcomes(facts) == ["landed", "failed"]
    assert 18 < facts["total_gain"]["estimate"] < 22
    assert facts["other_commits"][0][:12] in project.read("summaries/campaigns/fast.md")


def test_a_killed_call_is_paid_for_and_a_discarded_campaign_leaves_nothing(project):
    with project.model(Ideas("sleep 600"), price=100):
        running = project.start("campaign", "briefs/fast.md")
        wait_for(lambda: (run := project.run_of("fast-idea-1")) and run.spending.cost)
        running.kill()
        running.communicate()
        wait_for(lambda: not project.repository.run_lock("fast-idea-1").holder())
        project.delegate("discard", "fast")
        facts = json.loads(project.delegate("campaign", "fast", "--json", code=1).out)
    assert (outcomes(facts), facts["ended_by"]) == (["cut short"], "discarded")
    assert facts["cost"] >= 0.1
    assert project.sh("ls worktrees") == ""


def test_uncommitted_work_in_its_scope_is_refused_at_the_start(project):
    (project.root / "speed").write_text("101")
    with project.model(Ideas()):
        assert "Commit or stash" in project.delegate("campaign", "briefs/fast.md", code=2).err


def test_the_cost_binds_all_the_ideas_together(project, unconfined):
    with project.model(Ideas(*["sleep 0.5; echo 90 > speed"] * 9), price=1000):
        facts = project.json("campaign", "briefs/fast.md", "--cost", "2.5")
    assert (facts["ended_by"], len(facts["ideas"])) == ("cost", 2)


@pytest.mark.parametrize(
    ("bench", "flags", "message"),
    [
        ("echo nothing", [], "must print last a JSON object"),
        (
            'echo "{\\"speed\\": $(od -An -N2 -td2 /dev/urandom)}"',
            ["--hours", "0.004"],
            "too noisy|Raise --hours",
        ),
    ],
)
def test_a_useless_metric_is_refused_before_anything_is_spent(project, bench, flags, message):
    project.commit({"bench.sh": bench})
    with project.model(lambda request: pytest.fail("The model was called.")):
        assert re.search(
            message, project.delegate("campaign", "briefs/fast.md", *flags, code=2).err
        )


def test_a_rehearsal_forecasts_and_changes_nothing(project, unconfined):
    with project.model(lambda request: pytest.fail("The model was called.")):
        forecast = project.json("campaign", "briefs/fast.md", "--rehearse")
    assert 30 < forecast["ideas"] < 50
    assert 0 <= forecast["smallest_gain"] < 1
    assert project.sh("git for-each-ref refs/delegate") == ""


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


THEORY = "---\ntitle: Size\npredictions:\n  P1: The score is above 1.\n---\nWhy.\n"
STUDY = """title = "Score"
theory = "size"
seeds = [{seeds}]
steps.toy = {{kind = "command", run = '''{slow}echo "{{\\"score\\": 5.$DELEGATE_SEED}}"'''}}
tests = [{{prediction = "{key}", metric = "toy.score", above = {above}}}]
"""


def test_a_theory_is_tested_and_an_agents_predictions_are_marked_and_committed_first(project):
    project.commit({"program/theories/size.md": THEORY})

    def script(request):
        asked = request.prompts[0]
        if found := re.search(r"# Test (P\d) of size.*?study new (\S+)", asked, re.S):
            terms = {"P1": ("1, 2, 3", 1), "P2": ("4, 5, 6", 9)}[found[1]]
            text = STUDY.format(seeds=terms[0], key=found[1], above=terms[1], slow="")
            write = Reply(
                tool="write",
                arguments={"filePath": f"studies/{found[2]}/study.toml", "content": text},
            )
            return Turns([write, finish("Prepare")], [finish(f"Test {found[1]}")])(request)
        if "P2, refuted" in asked:
            return Turns([finish("Nothing more", "partial")])(request)
        add = "sed -i 's/^  P1.*/&\\n  P2: It is above 9./' program/theories/size.md"
        mark = "sed -i 's/above 9./& (Proposed by an agent.)/' program/theories/size.md"
        return Turns([bash(add), finish("Propose")], [bash(mark), finish("Propose")])(request)

    with project.model(script):
        facts = project.json("campaign", "size", "--hours", "1")
    assert outcomes(facts) == ["landed", "landed", "landed", "given up"]
    assert facts["ended_by"] == "nothing open"
    page = project.read("summaries/campaigns/size.md")
    assert "**P1 is supported**" in page
    assert "**P2 is refuted**" in page
    assert "Proposed by an agent" in page
    assert "Proposed by an agent" in project.read("program/STATUS.md")
    first = project.sh("git log --reverse --format=%s -- studies/size-p1 summaries/size-idea-1.md")
    assert first.splitlines()[::3] == ["Prepare", "Test P1"]
    project.delegate("study", "audit")


def test_a_study_that_overruns_is_stopped_and_counted(project):
    text = STUDY.format(
        seeds="1, 2, 3", key="P1", above=1, slow="[ $DELEGATE_SEED = 1 ] || sleep 600; "
    )
    brief = "---\nstudy: size\nlimits: {study_minutes: 0.15}\n---\nTest it."
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": text,
            "briefs/job.md": brief,
        }
    )
    project.work("true")
    run = project.land()
    assert (run.outcome, "was stopped after" in run.status.reason) == ("limit", True)
    assert project.json("status", "size")["attempts"] == 1


def test_a_study_whose_first_seeds_show_that_it_cannot_fit_is_stopped_early(project):
    seeds = ", ".join(map(str, range(1, 900)))
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": STUDY.format(
                seeds=seeds, key="P1", above=1, slow="sleep 1; "
            ),
            "briefs/job.md": "---\nstudy: size\nlimits: {study_minutes: 4}\n---\nTest it.",
        }
    )
    project.work("true")
    assert "as it needs about" in project.land().status.reason


def test_a_study_that_cannot_fit_is_never_registered(project):
    label = 'steps.toy = {kind = "label", positions = 1_000_000_000, depth = 20}'
    text = re.sub(
        "steps.toy.*", label, STUDY.format(seeds="1, 2, 3", key="P1", above=9, slow="")
    ).replace("toy.score", "toy.games")
    project.commit(
        {
            "program/theories/size.md": THEORY,
            "studies/size/study.toml": text,
            "briefs/job.md": "---\nstudy: size\n---\nGo.",
        }
    )
    project.work("true")
    assert "Make it smaller" in project.land().status.reason
    assert project.sh("git for-each-ref refs/delegate/studies") == ""
