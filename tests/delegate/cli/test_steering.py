"""Many runs, and a person or a reviewer between an agent and its landing. opencode is real."""

import json
import os
import pty
import select

from delegate.harness.backends.scripted import Reply
from delegate.harness.isolation import sandbox

from project import wait_for
from scripts import Turns, bash, summarize


def test_a_batch_keeps_its_order_through_a_kill_and_a_conflict_and_holds_back_dependants(
    project,
):
    after = "---\nafter: {}\n---\n{}".format
    briefs = {"p": "p", "q": "q", "r": after("p", "r"), "s": after("q", "s"), "t": "t"}
    project.commit({f"batch/{name}.md": text for name, text in briefs.items()})
    project.configure(writable=[str(project.outside)])
    await_p = f'until [ -f "{project.outside}/go" ]; do sleep 0.1; done'
    parts = {
        "p": Turns([bash("echo p > a.txt; touch p; sleep 600")], [summarize()]),
        "q": Turns([summarize("blocked")]),
        "r": Turns([bash("test -f p && touch r"), summarize()]),
        # It starts before p has landed, and finishes after.
        "t": Turns(
            [
                bash(f"echo t > a.txt; touch t; {await_p}"),
                summarize(),
            ],
            [bash("grep -q '^<<<<<<<' a.txt && echo both > a.txt"), summarize()],
        ),
    }

    with project.model(lambda request: parts[request.prompts[0].split()[-1]](request)):
        batch = project.start("run", "batch", "--jobs", "2", "--json")
        for name in "pt":
            wait_for((project.worktree(name) / name).exists)
        assert project.json("show", "r")["state"] == "queued"
        os.kill(project.repository.run_lock("p").holder(), 9)
        wait_for((project.root / "p").exists)
        (project.outside / "go").touch()
        digest = json.loads(batch.communicate()[0])

    states = {run["name"]: run["state"] for run in digest["runs"]}
    assert states == {"p": "landed", "q": "blocked", "r": "landed", "s": "held", "t": "landed"}
    assert (batch.returncode, digest["landed"]) == (1, 3)
    assert "conflicts with the work in `a.txt`" in parts["t"].prompts[1]
    assert project.read("a.txt") == "both\n"
    assert "after q" in project.json("ls")[-1]["reason"]
    assert project.sh("git ls-tree --name-only main p r; git rev-list --merges main") == "p\nr"


def test_one_cost_limit_covers_a_whole_batch(project):
    project.commit({"batch/p.md": "p", "batch/q.md": "q"})

    with project.model(Turns([bash("true", tokens=1500), bash("sleep 600")]), price=1000):
        digest = project.json("run", "batch", "--total-cost", "1", code=1)

    assert [(run["state"], run["cost"]) for run in digest["runs"]] == [("limit", 1.5), ("limit", 0)]
    assert "--total-cost 3" in digest["runs"][1]["next"]


def test_a_person_steers_a_confined_agent_that_has_no_keys(project, tmp_path):
    notified, gate = tmp_path / "notified", project.outside / "gate"
    notify = f"echo $DELEGATE_STATE >> {notified}"
    project.configure(
        {"docs/a.md": "kept"}, shared="docs", notify=notify, writable=str(gate.parent)
    )
    harm = "rm -rf .shared/docs/; touch ../../x; git commit --allow-empty -m x; echo; env"
    script = Turns(
        [
            bash(harm if not sandbox.obstacle() else "env"),
            bash(f"until [ -f {gate} ]; do sleep 0.1; done"),
        ],
        [summarize("blocked", "Which colour?")],
        [summarize()],
    )

    with project.model(script):
        project.variables["ACME_API_KEY"] = "sk-0123456789"
        harness = project.start("run", "briefs/job.md")
        wait_for(lambda: len(script.requests) == 2)
        assert "until [ -f" in screen_of(project, "until [ -f", "attach", "job")
        project.delegate("say", "job", "Mind {{ this }}.")
        wait_for(lambda: "Mind" in project.delegate("logs", "job").out)
        gate.touch()
        harness.communicate()
        assert project.run_of().outcome == "blocked"
        assert project.json("say", "job", "Blue.")["state"] == "landed"

    assert ("Mind {{ this }}." in script.prompts[1], "Blue." in script.prompts[2]) == (True, True)
    assert "PATH=" in script.tool_outputs[0]
    assert not any(word in script.tool_outputs[0] for word in ("ACME", "PASSWORD", "apiKey"))
    assert (project.read("docs/a.md"), project.sh("git status --porcelain")) == ("kept", "")
    assert notified.read_text().split() == ["blocked", "landed"]
    assert project.run_of().spending.resumes == 0


def screen_of(project, awaited, *arguments):
    """What a command has drawn on a terminal by the time `awaited` appears."""
    ours, theirs = pty.openpty()
    project.sh(f"stty -F {os.ttyname(theirs)} rows 50 cols 200")
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    process, drawn = project.start(*arguments, **terminal), bytearray()

    def has_appeared():
        if select.select([ours], [], [], 0.1)[0]:
            drawn.extend(os.read(ours, 65536))
        return awaited.encode() in drawn or process.poll() is not None

    try:
        wait_for(has_appeared)
    finally:
        os.killpg(process.pid, 9)
        process.wait()
        os.close(ours)
        os.close(theirs)
    return drawn.decode(errors="replace")


def test_a_reviewer_that_cannot_write_objects_a_bounded_number_of_times(project):
    project.commit({"briefs/job.md": "---\nreview: true\nlimits: {reviews: 0}\n---\nSay hello."})
    author = Turns([bash("echo helo > new.txt"), summarize()], [bash("echo hello > new.txt")])
    offered = set()

    def script(request):
        if "Verdict" not in request.prompts[0]:
            return author(request)
        offered.update(request.tools)
        is_right = "+hello" in request.prompts[0]
        return Reply("**Verdict:** approve" if is_right else "A typo.\nVerdict: object")

    with project.model(script):
        run = project.json("run", "briefs/job.md", code=1)
        assert (run["state"], "--reviews 1" in run["next"]) == ("limit", True)
        run = project.json("run", "briefs/job.md", "--reviews", "1")

    assert (run["state"], run["resumes"], project.read("new.txt")) == ("landed", 0, "hello\n")
    assert "A typo." in author.prompts[1]
    assert offered == {"read", "grep", "glob"}
    assert "approved it. Objections before that: 1." in project.read("summaries/job.md")
