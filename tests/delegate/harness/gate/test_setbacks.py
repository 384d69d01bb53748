"""Failures that the agent may not have caused."""

import pytest

from delegate.harness.backends.scripted import Reply

from project import summary, wait_for
from scripts import Turns, bash, summarize


def with_subject(subject):
    text = summary().replace("done\n", f"done\nSubject: {subject}\n", 1)
    return Reply(tool="write", arguments={"filePath": "SUMMARY.md", "content": text})


def test_a_broken_base_is_named_and_the_run_lands_once_it_is_fixed(project):
    project.configure({"b.txt": "broken\n"}, checks=["date +%s.%N; ! grep broken b.txt"])
    script = Turns([bash("echo new > new.txt"), summarize()], [])
    with project.model(script):
        run = project.json("run", "briefs/job.md", code=1)
        assert (run["state"], run["resumes"], len(script.prompts)) == ("blocked", 0, 2)
        assert "fails on the base too" in script.prompts[1]
        assert "the base is the cause" in run["reason"]
        project.commit({"b.txt": "fixed\n"})
        assert project.json("run", "briefs/job.md")["resumes"] == 0
    assert len(script.prompts) == 2
    assert project.read("new.txt") == "new\n"


def test_a_continued_run_works_on_the_newest_base(project):
    script = Turns(
        [bash("echo new > new.txt"), summarize("partial")], [bash("cat b.txt new.txt"), summarize()]
    )
    with project.model(script):
        project.delegate("run", "briefs/job.md", code=1)
        project.commit({"b.txt": "newer\n"})
        project.delegate("run", "briefs/job.md")
    assert "newer\nnew\n" in script.tool_outputs
    assert "By the user" in script.prompts[1]


def test_a_failure_of_the_work_alone_does_not_blame_the_base(project):
    project.configure(checks=["! test -f new.txt"])
    project.work()
    assert "also fails" not in project.land().status.reason


def test_the_agent_gives_the_subject_that_a_hook_wants_for_no_resume(project):
    project.hook(
        "commit-msg", 'grep -Eq "^(feat|chore): " "$1" || { echo "want type: text"; exit 1; }'
    )
    script = Turns([bash("echo new > new.txt"), summarize()], [with_subject("feat: add $(a) file")])
    with project.model(script):
        assert project.json("run", "briefs/job.md", "--resumes", "0")["state"] == "landed"
        project.delegate("run", "briefs/job.md", "--rehearse")
    assert "want type: text" in script.prompts[1]
    assert project.sh("git log -1 --format=%s") == "feat: add $(a) file"
    assert "Subject" not in project.read("summaries/job.md")


@pytest.mark.parametrize(
    ("hook", "named"), [("commit-msg", "change the hook"), ("pre-commit", "the base is the cause")]
)
def test_a_hook_that_nothing_satisfies_costs_no_resume(project, hook, named):
    project.hook(hook, "echo never; exit 1")
    with project.model(Turns([bash("echo new > new.txt"), summarize()], [])):
        run = project.json("run", "briefs/job.md", code=1)
    assert (run["state"], run["resumes"]) == ("blocked", 0)
    assert named in run["reason"]


def test_a_formatter_that_fixes_and_fails_lands_its_fix(project):
    project.hook(
        "pre-commit", "grep -q ' $' new.txt || exit 0; sed -i.old 's/ *$//' new.txt; exit 1"
    )
    project.work("echo 'new  ' > new.txt")
    assert project.land().outcome == "landed"
    assert project.read("new.txt") == "new\n"


def test_a_loud_check_leaves_both_ends_of_its_output_and_little_else(project):
    project.configure(
        checks=["test ! -f new.txt || { echo FIRST; yes | head -c 50000000; echo LAST; false; }"]
    )
    project.work()
    prompt = project.land().conversation.prompt
    log = project.repository.latest("job").folder / "commands.log"
    assert "\nFIRST\n" in prompt
    assert "\nLAST\n" in prompt
    assert "bytes left out" in log.read_text()
    assert log.stat().st_size < 1_000_000


def test_ls_tells_waiting_from_checking_and_its_time_runs(project):
    project.work()
    with project.repository.landing_lock.held():
        landing = project.start("land", "job")
        first = wait_for(
            lambda: next((r for r in project.json("ls") if r["state"] == "waiting"), 0)
        )
        assert "job: Waiting for another run to land" in project.delegate("ls").out
        assert project.json("ls")[0]["elapsed_minutes"] > first["elapsed_minutes"]
    landing.communicate()
    assert project.run_of().outcome == "landed"


def test_a_failure_points_only_at_ignored_files_of_the_agent(project):
    project.configure(
        {".gitignore": "*.log\n"}, setup=["echo x > setup.log"], checks=["! ls new.txt"]
    )
    project.work("echo new > new.txt; echo x > own.log")
    reason = project.land().status.reason
    assert "own.log" in reason
    assert "setup.log" not in reason


def test_a_conflict_names_the_brief_that_landed_first(project):
    project.commit({"briefs/rival.md": "# Be first\n"})
    project.work("echo ours > a.txt")
    project.work("echo theirs > a.txt", "rival")
    project.land("rival")
    assert (
        "`Be first` (`briefs/rival.md`, `summaries/rival.md`)" in project.land().conversation.prompt
    )


def test_git_clean_in_mid_run_loses_no_finished_turn(project):
    def second(request):
        if request.step == 0:
            project.sh("git clean -ffdxq")
        return Reply("Hm.")

    with project.model(Turns([bash("echo new > new.txt")], second, [summarize()])):
        project.delegate("run", "briefs/job.md")
    assert project.read("new.txt") == "new\n"


@pytest.mark.parametrize(
    "outputs", [("FAIL a", "FAIL b", "FAIL b"), ("9 failed", "5 failed", "1 failed")]
)
def test_a_failure_unlike_the_bases_is_the_agents(project, outputs):
    project.configure({"b.txt": outputs[0]}, checks=["! grep -i fail b.txt"])
    turns = ([bash(f"echo {each} > b.txt"), summarize()] for each in (*outputs[1:], "fine"))
    with project.model(Turns(*turns)):
        assert project.json("run", "briefs/job.md")["resumes"] == 1


def test_finished_work_lands_after_git_clean(project):
    with project.model(Turns([bash("echo new > new.txt"), summarize()])):
        project.delegate("run", "briefs/job.md", "--no-land")
    project.sh("git clean -ffdxq")
    assert project.json("land", "job")["state"] == "landed"
    assert project.read("new.txt") == "new\n"
