"""However the first release left a run, today's commands show it and take it to its end."""

import json

import pytest

from project import Project
from scripts import Reply, bash, summarize

KILLED = [
    *("creating", "preparing", "working", "resuming", "told", "reviewing", "checking", "measured"),
    *("studying", "studied", "merging", "landing", "forwarded", "clearing", "discarding"),
]
ENDED = ["stopped", "limit", "blocked", "partial", "failed", "ready", "landed", "discarded"]
STATES = {
    **{sample: {"job": "interrupted"} for sample in KILLED},
    **{sample: {"job": sample} for sample in ENDED},
    "objected": {"job": "limit"},
    "queued": {"job": "interrupted", "later": "held"},
    "held": {"job": "blocked", "later": "held"},
    "attempts": {"job-attempt-1": "blocked", "job-attempt-2": "blocked"},
}


def soak(*values):
    return pytest.param(*values, marks=pytest.mark.soak)


class Sample(Project):
    def __init__(self, root):
        self.root, self.variables = root, {}

    def last_line(self, name="job"):
        journal = self.read(f".git/delegate/runs/{name}/1/journal.jsonl")
        return json.loads(journal.splitlines()[-1])


class Finisher:
    """An agent that runs one command and says that it is done, and a reviewer that approves."""

    def __init__(self, command="true"):
        self.replies = [bash(command), summarize()]
        self.requests = []

    def __call__(self, request):
        if "write" not in request.tools:
            return Reply("Verdict: approve")
        self.requests.append(request)
        if request.step < len(self.replies):
            return self.replies[request.step]
        return Reply("That is all.")


@pytest.fixture
def left(enter):
    return lambda sample: Sample(enter(f"runs/{sample}/project"))


def assert_landed_whole(project, run):
    assert (run["state"], run["run"]) == ("landed", 1)
    assert project.sh("git show main:new.txt") == "new"
    assert project.sh("git log --format=%H main -- summaries/job.md").count("\n") == 0
    assert "test -f new.txt" in project.read("summaries/job.md").partition("## Verified")[2]
    assert project.read(".git/delegate/runs/job/1/outputs/model.out") == "weights\n"
    assert project.sh("git status --porcelain") == ""
    assert project.sh("git worktree list").count("\n") == 0


def test_every_sample_is_listed_here(archives):
    folders = {name.split("/")[1] for name in archives["runs"].getnames() if "/" in name}
    assert folders == STATES.keys()


@pytest.mark.parametrize("sample", STATES)
def test_a_run_is_shown_as_it_was_left(sample, left, delegate):
    project, name = left(sample), next(iter(STATES[sample]))
    stored = project.last_line(name)
    transcript = project.read(f".git/delegate/runs/{name}/1/transcript.jsonl").splitlines()

    runs = delegate("ls --json").json
    shown = delegate(f"show {name} --json").json
    logged = delegate(f"logs {name} --json").out.splitlines()

    assert {run["name"]: run["state"] for run in runs} == STATES[sample]
    for key in ("brief", "branch", "base", "reason", "resumes", "tokens", "cost", "started"):
        assert runs[0][key] == shown[key] == stored[key]
    assert [json.loads(line)["text"] for line in logged] == [
        json.loads(line)["text"] for line in transcript
    ]
    assert shown["state"] in delegate("ls").out
    assert f"Making worktrees/{name} from main" in delegate(f"logs {name}").out
    assert project.last_line(name) == stored


@pytest.mark.parametrize(
    ("sample", "flags", "told"),
    [
        ("working", "", "SUMMARY.md"),
        soak("resuming", "", "no SUMMARY.md"),
        soak("told", "", "Mind the gap."),
        soak("stopped", "", "SUMMARY.md"),
        soak("limit", "--resumes 1", "no SUMMARY.md"),
        soak("objected", "--reviews 1", "A typo."),
        soak("blocked", "", "SUMMARY.md"),
        soak("partial", "", "SUMMARY.md"),
        soak("failed", "", "SUMMARY.md"),
    ],
)
def test_the_agent_goes_on_in_its_conversation_and_its_earlier_work_lands(
    sample, flags, told, left
):
    project, agent = left(sample), Finisher()
    before = project.last_line()

    with project.model(agent):
        run = project.json("run", "briefs/job.md", *flags.split())

    assert_landed_whole(project, run)
    assert {request.session for request in agent.requests} == {before["session"]}
    task, *later = agent.requests[-1].prompts
    assert "# Do the job" in task
    assert told in "\n".join(later)
    assert run["cost"] == pytest.approx(0.01, abs=0.001)


@pytest.mark.parametrize("sample", [soak("creating"), soak("preparing")])
def test_a_run_that_had_no_agent_yet_gets_one(sample, left):
    project = left(sample)

    with project.model(Finisher("cat setup.out && echo new > new.txt; echo weights > model.out")):
        assert_landed_whole(project, project.json("run", "briefs/job.md"))


@pytest.mark.parametrize(
    "sample",
    [
        "ready",
        "forwarded",
        *map(soak, ["reviewing", "checking", "measured", "landing", "clearing"]),
    ],
)
def test_finished_work_lands_without_its_agent(sample, left):
    project, agent = left(sample), Finisher()

    with project.model(agent):
        assert_landed_whole(project, project.json("run", "briefs/job.md"))

    assert agent.requests == []


@pytest.mark.soak
@pytest.mark.parametrize("sample", ["ready", "checking", "landing"])
def test_finished_work_can_be_landed_by_hand(sample, left):
    project = left(sample)
    assert_landed_whole(project, project.json("land", "job"))


@pytest.mark.soak
def test_a_conflict_on_its_way_to_the_worktree_reaches_the_agent(left):
    project = left("merging")

    with project.model(Finisher("grep -q '^<<<<<<<' a.txt && echo both > a.txt")):
        assert_landed_whole(project, project.json("run", "briefs/job.md"))

    assert project.read("a.txt") == "both\n"


@pytest.mark.soak
@pytest.mark.parametrize("sample", ["studying", "studied"])
def test_a_runs_study_lands_under_its_one_registration(sample, left, delegate):
    project = left(sample)
    registered = project.sh(
        "git show refs/delegate/studies/size/job-1:studies/size/registration.json"
    )

    with project.model(Finisher()):
        assert_landed_whole(project, project.json("run", "briefs/job.md"))

    assert project.sh("cat studies/size/registration.json") == registered
    assert "P1: **supported**" in project.read("summaries/job.md")
    assert delegate("study audit size --json").json["passed"]


@pytest.mark.soak
@pytest.mark.parametrize("sample", ["queued", "held"])
def test_a_batch_goes_on_in_its_order(sample, left):
    project = left(sample)

    with project.model(Finisher("echo $PWD > last.txt")):
        assert project.json("run", "briefs")["landed"] == 2

    assert_landed_whole(project, project.json("show", "job"))
    assert project.read("last.txt").endswith("/later\n")


@pytest.mark.soak
def test_attempts_go_on_and_one_lands(left):
    project = left("attempts")

    with project.model(Finisher()):
        project.delegate("run", "briefs/job.md", "--attempts", "2")

    runs = project.json("ls")
    assert sorted((run["state"], run["run"]) for run in runs) == [("discarded", 1), ("landed", 1)]
    assert project.read("new.txt") == "new\n"


def test_a_landed_brief_is_not_run_again(left, delegate):
    project = left("landed")
    tip = project.tip

    assert_landed_whole(project, delegate("run briefs/job.md --json").json)
    assert project.tip == tip


@pytest.mark.parametrize("sample", ["discarding", soak("working"), soak("blocked")])
def test_discarding_keeps_the_work(sample, left):
    project = left(sample)

    assert project.json("discard", "job")["state"] == "discarded"

    assert not project.worktree().exists()
    assert project.sh("git show refs/delegate/job/1/work:new.txt") == "new"
    assert project.read(".git/delegate/runs/job/1/outputs/model.out") == "weights\n"


@pytest.mark.soak
def test_a_discarded_brief_starts_afresh(left):
    project = left("discarded")

    with project.model(Finisher("test ! -f new.txt && echo anew > new.txt")):
        run = project.json("run", "briefs/job.md")

    assert (run["state"], run["run"], project.read("new.txt")) == ("landed", 2, "anew\n")
