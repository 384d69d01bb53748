"""Pull requests: against a real Gitea with a protected main, and stand-ins for gh and glab."""

import ast
import secrets
import shlex
import sys

import gitea
import pytest

from delegate.harness.gate.forge import inert, inert_markdown

from project import wait_for, write
from scripts import Turns, bash, summarize

OPENS = """
import httpx, os, sys, time
e = os.environ
body = {"head": e["DELEGATE_BRANCH"], "base": e["DELEGATE_BASE_BRANCH"]}
body |= {"title": e["DELEGATE_TITLE"], "body": open(e["DELEGATE_BODY_FILE"]).read()}
for _ in range(120):  # Gitea learns of a push through a queue, a moment after it has taken it.
    made = httpx.post(sys.argv[1], json=body, auth=tuple(sys.argv[2:]), trust_env=False, timeout=60)
    if made.is_success or made.status_code == 409:
        break
    time.sleep(0.25)
print(made.json()["html_url"] if made.is_success else sys.exit(made.text))
"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with gitea.serving(tmp_path_factory.mktemp("gitea")) as client:
        yield client


class Forge:
    def __init__(self, api, project, monkeypatch):
        self.api, name = api, secrets.token_hex(4)
        self.path = f"/repos/{gitea.USER}/{name}"
        url = api.post("/user/repos", json={"name": name}).json()["clone_url"]
        opens = [sys.executable, "-c", OPENS, f"{str(api.base_url).rstrip('/')}{self.path}/pulls"]
        project.configure(pr_command=shlex.join([*opens, gitea.USER, gitea.PASSWORD]))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        project.sh(
            f"git remote add origin {url.replace('//', f'//{gitea.USER}:{gitea.PASSWORD}@')}"
        )
        project.sh("git push -qu origin main")
        wait_for(lambda: not api.get(self.path).json()["empty"], 60)
        api.post(f"{self.path}/branch_protections", json={"rule_name": "main"}).raise_for_status()

    @property
    def pulls(self):
        return self.api.get(f"{self.path}/pulls?state=all&sort=oldest").json()

    def merge(self, number, how):
        wait_for(
            lambda: self.api.post(f"{self.path}/pulls/{number}/merge", json={"Do": how}).is_success,
            60,
        )


@pytest.fixture
def forge(api, project, monkeypatch):
    return Forge(api, project, monkeypatch)


@pytest.mark.parametrize("how", ["merge", "rebase", "squash"])
def test_a_merged_pull_request_is_landed_and_blocks_no_pull(project, forge, how):
    project.commit({"private.txt": "not pushed\n"})
    project.sh("! git push -q origin main")
    project.write({"briefs/new.md": "# Fix $(it) for @team\n"})
    project.work(name="new")
    run = project.json("land", "new", "--pr")
    (pull,) = forge.pulls
    assert (run["state"], run["pull_request"]) == ("proposed", pull["html_url"])
    assert pull["title"] == "Fix $(it) for @\u2060team"
    assert "It works." in pull["body"]
    files = project.sh("git diff --name-only origin/main origin/delegate/new").split()
    assert files == ["briefs/new.md", "new.txt", "summaries/new.md"]

    forge.merge(1, how)
    project.sh("git pull -q --rebase")
    assert project.json("ls")[0]["state"] == "landed"
    assert project.json("land", "new")["state"] == "landed"
    assert (
        project.sh("git status --porcelain; ls summaries/*.md worktrees")
        == "summaries/new.md\n\nworktrees:"
    )
    assert "+new" in project.delegate("diff", "new").out


def test_a_message_updates_the_pull_request_and_a_later_brief_goes_on_once_it_is_merged(
    project, forge
):
    project.write({"briefs/later.md": "---\nafter: job\n---\nCopy it."})
    first = Turns(
        [bash("echo one > new.txt"), summarize()], [bash("echo two > new.txt"), summarize()]
    )
    later = Turns([bash("cp new.txt copy.txt"), summarize()])
    with project.model(
        lambda request: (later if "Copy it." in request.prompts[0] else first)(request)
    ):
        runs = project.json("run", "briefs", "--pr", code=1)["runs"]
        assert [run["state"] for run in runs] == ["proposed", "held"]
        run = project.json("say", "job", "Make it two")
        wait_for(lambda: [pull["head"]["sha"] for pull in forge.pulls] == [run["commit"]], 30)
        project.delegate("run", "briefs", "--pr", "--detach")
        forge.merge(1, "squash")
        wait_for(lambda: project.run_of("later") and project.run_of("later").outcome)
    assert (project.run_of().outcome, project.run_of("later").outcome) == ("landed", "proposed")
    assert project.sh("git show origin/delegate/later:copy.txt") == "two"


def with_remote(project, monkeypatch, tool):
    """A bare remote, and a `tool` that notes its arguments."""
    folder = project.outside
    project.sh(f"git clone -q --bare . {folder}/remote; git remote add origin {folder}/remote")
    notes = f"print(sys.argv[1:], file=open({str(folder / 'calls')!r}, 'a'))"
    lines = [f"#!{sys.executable}", "import sys", notes, "print('https://forge.invalid/pull/7')"]
    write(folder, {tool: "\n".join(lines)})
    (folder / tool).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    host = {"gh": "github", "glab": "gitlab"}[tool]
    project.sh(f"ln -s remote {folder}/{host}; git remote set-url origin {folder}/{host}")
    return lambda: [ast.literal_eval(line) for line in (folder / "calls").read_text().splitlines()]


@pytest.mark.parametrize(
    ("tool", "verbs"), [("gh", ["create", "edit"]), ("glab", ["create", "update"])]
)
def test_the_usual_tools_open_it_once_and_then_update_it(project, monkeypatch, tool, verbs):
    project.configure({"briefs/job.md": "# --draft `x`\n"}, pr=True)
    calls = with_remote(project, monkeypatch, tool)
    for text in ("one", "two"):
        project.work(f"echo {text} > new.txt")
        assert project.json("land", "job")["pull_request"] == "https://forge.invalid/pull/7"
    assert [call[1] for call in calls()] == verbs
    assert all("--title=--draft `x`" in call for call in calls())


def test_commits_that_someone_else_pushed_to_it_are_never_overwritten(project, monkeypatch):
    with_remote(project, monkeypatch, "gh")
    project.work()
    project.delegate("land", "job", "--pr")
    theirs = project.sh("git commit-tree -p delegate/job -m Theirs main^{tree}")
    project.sh(f"git push -q origin {theirs}:delegate/job")
    project.work("echo more > new.txt")
    assert "did not push" in project.json("land", "job", code=1)["reason"]
    assert theirs in project.sh("git ls-remote origin delegate/job")


def test_work_that_is_ready_is_on_its_branch_and_lands_by_any_merge(project):
    project.commit({"briefs/later.md": "---\nafter: job\n---\nGo on."})
    with project.model(Turns([bash("echo $$ >> new.txt"), summarize()])):
        project.delegate("run", "briefs/job.md", "--no-land")
        project.sh("git merge -q --squash delegate/job && git commit -qm Squashed")
        assert project.json("run", "briefs/later.md")["state"] == "landed"
    assert project.json("land", "job")["commit"] == project.sh("git rev-parse main^")
    assert project.sh("git ls-files summaries") == "summaries/job.md\nsummaries/later.md"


@pytest.mark.parametrize(
    "text",
    [
        "@team",
        "_@bob_",
        "&commat;bob",
        "Closes #1",
        "see a/b!2",
        "x\n/merge",
        "![](http://a)",
        "fixes https://a/b/issues/1",
    ],
)
def test_nothing_that_a_forge_acts_on_is_left_whole(text):
    assert inert(text) != text == inert(text).replace("\u2060", "")


def test_code_in_the_text_is_left_fit_for_copying():
    code = "Use `@types/node`.\n\n```\n/usr/bin/env x #1\n```\n"
    assert inert_markdown(f"{code}@bob") == f"{code}@\u2060bob"


def test_a_merge_is_seen_after_a_message_that_led_to_no_push(project, monkeypatch):
    with_remote(project, monkeypatch, "gh")
    project.write({"briefs/new.md": "As it ran.\n"})
    with project.model(Turns([bash("echo new > new.txt"), summarize()], [summarize("blocked")])):
        project.delegate("run", "briefs/new.md", "--pr")
        project.delegate("say", "new", "Is that needed?", code=1)
    project.sh("echo 'My notes' >> briefs/new.md; git push -q origin origin/delegate/new:main")
    project.sh("git pull -q origin main")
    run = project.json("land", "new")
    assert run["state"] == "landed"
    assert "My notes" in project.read(run["warnings"][-1].split("`")[1])
