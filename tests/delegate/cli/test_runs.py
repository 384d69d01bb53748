"""`delegate run`, through real opencode. Only the model is scripted."""

import json
import signal
import threading
from pathlib import Path

import pytest
import yaml

from delegate.harness.backends.scripted import Reply
from delegate.harness.isolation import sandbox

from project import summary, wait_for
from scripts import Turns, bash, summarize

BRIEF = "# Add a file\n\n---\nKeep {{ this }} and {% that %}, `$(touch pwned)`\u2028as it is.\n"


def test_a_brief_goes_from_a_stop_without_summary_and_a_failed_check_to_a_landing(project):
    lock = project.outside / "lock"
    checks = [f'flock -n "{lock}" true', "grep -q right new.txt || { echo not right; false; }"]
    project.commit(
        {
            "delegate.toml": f"shared = ['docs']\nwritable = '{lock.parent}'\n"
            f"checks = {json.dumps(checks)}",
            "docs/rules.md": "Be kind.",
            "opencode.json": '{\n  "permission": {"bash": {"*": "ask", "git push*": "deny"}}\n}\n',
            "SUMMARY.md": summary(result="Left by somebody else."),
        }
    )
    project.write({"briefs/Add a file.md": BRIEF, "notes.txt": "uncommitted"})
    question = {"question": "Which?", "header": "h", "options": []}
    script = Turns(
        [
            bash('cat .shared/docs/rules.md; echo " $PWD $GIT_CEILING_DIRECTORIES"', tokens=1000),
            bash("git push"),
            Reply(tool="read", arguments={"filePath": str(project.root / "notes.txt")}),
            Reply(tool="write", arguments={"filePath": ".shared/docs/rules.md", "content": "x"}),
            Reply(tool="question", arguments={"questions": [question]}),
            bash(f'env -i setsid flock "{lock}" sleep 600 >/dev/null 2>&1 & sleep 0.2'),
            Reply("\x1b[2JDone, [bold]trust me[/bold]."),
        ],
        [bash("echo wrong > new.txt"), summarize()],
        [bash("echo right > new.txt"), Reply("And now I will", finish="length")],
        [summarize(result="Now it is right.")],
    )

    with project.model(script, price=100):
        done = project.delegate("run", "briefs/Add a file.md")

    first, second, third, fourth = script.prompts
    assert BRIEF in first
    assert "`.shared/docs`" in first
    assert "SUMMARY.md dates from before this work" in second
    assert "not right" in third
    assert "SUMMARY.md dates from before" in fourth
    assert len({request.session for request in script.requests}) == 1
    worktree = project.worktree("add-a-file")
    assert script.tool_outputs[0].strip() == f"Be kind. {worktree} {worktree.parent}"
    assert "prevents you from using" in script.tool_outputs[1]
    assert ("uncommitted" in script.tool_outputs[2]) == bool(sandbox.obstacle())
    assert project.read("docs/rules.md") == "Be kind."
    assert not project.processes("add-a-file")

    assert "lack your uncommitted changes to `notes.txt`." in done.err
    assert "Done, [bold]trust me[/bold]." in done.err
    assert "\x1b" not in done.err + project.delegate("logs", "add-a-file").out
    changed = project.sh("git diff --name-only main^ main").split()
    assert changed[-2:] == ["new.txt", "summaries/add-a-file.md"]
    _, front, body = project.read("summaries/add-a-file.md").split("---\n")
    front = yaml.safe_load(front)
    assert list(front) == "brief status base model resumes tokens cost minutes".split()  # noqa: SIM905
    assert (front["resumes"], front["tokens"], front["cost"]) == (2, 1013, 0.1013)
    assert "Now it is right." in body

    assert "already landed" in project.delegate("run", "briefs/Add a file.md").err
    assert [(run["name"], run["state"]) for run in project.json("ls")] == [("add-a-file", "landed")]


def test_every_mishap_of_a_model_or_provider_is_resumed_in_the_same_session(project):
    released = threading.Event()

    def kill_the_server(request):
        return bash("echo kept > new.txt; kill -9 $OPENCODE_PID; sleep 600")

    script = Turns(
        [Reply("")],
        [Reply("I ran out of", finish="length")],
        lambda request: Reply("Never ends", finish=None),
        lambda request: bash("true"),
        lambda request: released.wait(250) and Reply("Too late."),
        lambda request: Reply("Overloaded", status=503, headers={"retry-after-ms": "1"}),
        kill_the_server,
        [bash("sleep 7"), summarize()],  # Silent for longer than a stall.
    )

    with project.model(script):
        run = project.json("run", "briefs/job.md", "--resumes", "12", "--stall-minutes", "0.1")
        released.set()

    causes = ["no SUMMARY.md", "no SUMMARY.md", "provider failed", "repeated", "stalled"]
    causes += ["provider failed", "opencode server"]
    assert all(cause in prompt for cause, prompt in zip(causes, script.prompts[1:], strict=True))
    assert (run["state"], run["resumes"], project.read("new.txt")) == ("landed", 5, "kept\n")
    assert not project.processes()


def test_limits_fire_in_mid_turn_count_subagents_persist_and_can_be_raised(project):
    project.commit({"delegate.toml": "[limits]\ncost = 1\nresumes = 0"})
    task = {"description": "d", "prompt": "Spend.", "subagent_type": "general"}
    parent = Turns(
        [bash("echo kept > new.txt"), Reply(tool="task", arguments=task)],
        [summarize("blocked", "Which colour?")],
        [summarize()],
    )

    def script(request):
        is_subagent = "Spend." in request.prompts[0]
        return (
            bash(f"sleep 0.2; echo {request.step}", tokens=400) if is_subagent else parent(request)
        )

    with project.model(script, price=1000):
        run = project.json("run", "briefs/job.md", code=1)
        assert (run["state"], 1 <= run["cost"] < 3) == ("limit", True)
        assert "delegate run briefs/job.md --cost" in run["next"]
        assert "status: limit" in project.read("summaries/open/job.md")
        assert project.json("run", "briefs/job.md", code=1)["cost"] == run["cost"]

        assert project.json("run", "briefs/job.md", "--cost", "9", code=1)["state"] == "blocked"
        assert "Which colour?" in project.read("summaries/open/job.md")

        project.write({"briefs/job.md": "# Do the job\nBlue."})
        assert project.json("run", "briefs/job.md", "--no-land")["state"] == "ready"

    assert "Blue." in parent.prompts[-1]
    assert not (project.root / "new.txt").exists()
    assert project.json("land", "job")["state"] == "landed"
    assert project.read("new.txt") == "kept\n"
    assert not (project.root / "summaries/open/job.md").exists()


def test_a_wrong_model_or_key_ends_at_once_in_the_providers_words(project):
    with project.model(lambda request: Reply("Incorrect API key provided", status=401)):
        unknown = project.delegate("run", "briefs/job.md", "--model", "scripted/typo", code=2)
        refused = project.delegate("run", "briefs/job.md", "--model", "scripted/no-model", code=2)

    assert "not found" in unknown.err.lower()
    assert "Incorrect API key provided" in refused.err
    assert project.run_of().spending.resumes == 0


def test_a_detached_run_is_stopped_and_a_killed_one_continues_with_its_edits(project):
    def hold(name):
        return [bash(f"touch {name}; sleep 600")]

    with project.model(Turns(hold("first"), hold("second"), [summarize()])):
        pid = project.json("run", "briefs/job.md", "--detach")["pid"]
        follower = project.start("logs", "job", "-f")
        wait_for((project.worktree() / "first").exists)
        assert f"in process {pid}" in project.delegate("run", "briefs/job.md", code=1).err
        assert project.json("stop", "job")["state"] == "stopped"
        assert not project.processes()
        assert "bash touch first" in follower.communicate()[0]

        harness = project.start("run", "briefs/job.md")
        wait_for((project.worktree() / "second").exists)
        harness.send_signal(signal.SIGKILL)
        harness.communicate()
        wait_for(lambda: not project.processes())

        run = project.json("run", "briefs/job.md")

    assert (run["state"], run["resumes"]) == ("landed", 0)
    assert project.sh("git ls-tree --name-only main first second").split() == ["first", "second"]


def test_a_rehearsal_after_init_proves_the_checks_and_touches_nothing(project):
    assert project.json("init")["created"] == ["delegate.toml", "worktrees/README.md"]
    assert project.json("doctor")["ok"]
    project.write({"delegate.toml": "setup = ['touch built']\nchecks = ['test -f built']"})
    assert project.json("init")["created"] == []
    before = sorted(project.root.rglob("*"))

    done = project.delegate("run", "briefs/job.md", "--rehearse")

    assert "The rehearsal passed. A script played the model" in done.out
    assert " Rehearse job\n" in done.out
    assert "`test -f built` passed" in done.out
    assert done.out.endswith("delegate run briefs/job.md --model provider/model\n")
    clone = Path(done.out.partition("The scratch clone is ")[2].partition("\n")[0])
    summary = (clone / "summaries/job.md").read_text()
    assert "**This was a rehearsal: no model did the work.**" in summary
    assert "resumes: 1" in summary
    assert sorted(project.root.rglob("*")) == before


@pytest.mark.soak
@pytest.mark.timeout(900)
@pytest.mark.parametrize("group", [False, True], ids=["harness", "everything"])
@pytest.mark.parametrize("entry", range(1, 27))
def test_a_kill_after_any_journal_entry_loses_nothing(project, entry, group):
    """The run passes through every phase, a conflict among them, in about this many entries."""
    project.commit(
        {"delegate.toml": "sandbox = 'off'\nsetup = ['true']\nchecks = ['grep -q both a.txt']"}
    )
    rival = (
        f'cd "{project.root}"; grep -q user a.txt || {{ echo user > a.txt; git commit -qam u; }}'
    )
    work = (
        f"({rival}); echo kept > new.txt; "
        "if grep -q -e user -e both a.txt; then echo both > a.txt; else echo agent > a.txt; fi"
    )
    journal = project.root / ".git/delegate/runs/job/1/journal.jsonl"

    with project.model(Turns([bash(work), summarize()])):
        harness = project.start("run", "briefs/job.md")
        while harness.poll() is None:
            if journal.exists() and journal.read_bytes().count(b"\n") >= entry:
                for process in [*(project.processes() if group else []), harness]:
                    process.kill()
                break
        harness.communicate()
        assert project.json("run", "briefs/job.md")["state"] == "landed"

    assert project.sh("git log --format=%s -3").split("\n") == ["Do the job", "u", "By the user"]
    assert project.sh("cat a.txt new.txt; git status --porcelain; ls -A worktrees") == "both\nkept"
    assert len(project.sh("git worktree list").splitlines()) == 1
    assert not project.processes()
