"""Campaigns that improve a metric, through the real command and opencode."""

import json
import re

import pytest

from delegate.harness.state.ledger import (
    editing,
)

from project import shell, wait_for
from scripts import Turns, bash, finish

BRIEF = """---
metric: {run: sh bench.sh, key: speed, better: higher}
scope: [speed, notes]
limits: {quiet_minutes: 0}
---
# Make it faster
"""
BENCH = 'echo "{\\"speed\\": $(( $(cat speed) + (DELEGATE_SEED + $$) % 3 ))}"'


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
