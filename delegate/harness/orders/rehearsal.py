"""A run in a scratch clone with a scripted model: it tests setup and checks for free."""

import shlex
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from delegate.harness.backends.drivers import driver_of
from delegate.harness.backends.scripted import MODEL, Reply, Request, scripted_model
from delegate.harness.config import AGENTS, OPENCODE
from delegate.harness.isolation.gitview import GitSettings
from delegate.harness.orders import control, holding, preflight, reading
from delegate.harness.runner import HeldRun
from delegate.harness.state.journal import BRIEF_SNAPSHOT, Journal
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.harness.state.run import Order
from delegate.harness.terms import summary
from delegate.harness.terms.brief import Brief, load_brief
from delegate.harness.terms.terms import staff_of
from delegate.research.layout import DEFINITION, REPORT, folder_of
from delegate.runtime import hashing
from delegate.runtime.commands import DELEGATE
from delegate.runtime.documents import read_toml
from delegate.runtime.files import cache_folder, remove_tree
from delegate.runtime.git import Git
from delegate.runtime.locks import Lock

NOTICE = "This is a rehearsal in a scratch clone: no model does the work."

_SUMMARY = """\
# Summary

Status: done

## Result

A script stood in for the model, so nobody read the brief. Verified lists what really ran.

## Changes

The script changed no file.

## Evidence

See Verified.

## Open questions

Whether a real model can do the task.
"""
# Ample for the script, whatever the real run is allowed.
_LIMITS = {"resumes": 3.0, "stall_minutes": 1.0}
_IDENTITY = {"user.name": "delegate rehearsal", "user.email": "rehearsal@example.invalid"}
# The user's own config could start plugins and servers, which reach outside hosts.
_ISOLATED = dict.fromkeys(
    [
        "OPENCODE_CONFIG",
        "OPENCODE_CONFIG_DIR",
        "OPENCODE_AUTH_CONTENT",
        "OPENCODE_DB",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "GEMINI_CLI_HOME",
        "ANTHROPIC_AUTH_TOKEN",
        "CODEX_API_KEY",
    ],
    "",
)


def rehearse(
    repository: Repository, path: Path, flags: control.RunFlags, viewer: Viewer
) -> tuple[Repository, Journal]:
    """The scratch clone, which stays until this brief is next rehearsed, and the run in it."""
    with rehearsing(repository, path, flags, viewer, load_brief(path)) as held:
        return held.space.repository, held.log.journal


@contextmanager
def rehearsing(
    repository: Repository, path: Path, flags: control.RunFlags, viewer: Viewer, brief: Brief
) -> Iterator[HeldRun]:
    """Yields the run once it has ended."""
    settings = reading.config_for_new_run(repository)
    path = path.parent.resolve() / path.name
    branch = repository.current_branch()
    preflight.require_machine(repository, settings, is_rehearsal=True)

    agent = staff_of(settings, brief.settings, (flags.agent, None))[0].agent
    agent = agent if agent in AGENTS else OPENCODE  # No other is sure to call the script.
    driver_of(agent).require_program(agent)
    key = hashing.of_bytes(bytes(repository.root))[:8]
    scratch = cache_folder() / "rehearsals" / f"{brief.name}-{key}"
    with Lock(scratch.with_suffix(".lock")).held():
        remove_tree(scratch)
        clone = _clone(repository, branch, scratch / repository.root.name)
        order = Order(repository.relative(path), MODEL, _LIMITS, may_land=flags.land, agent=agent)
        with scripted_model(_script, scratch / "home") as variables:
            journal = control.begin(clone, brief, settings, order, branch)
            scripted = holding.Rehearsal(variables | _ISOLATED, repository.root)
            held = holding.assemble(clone, journal, brief, settings, viewer, scripted)
            for text in [NOTICE, *control.notes_on_start(repository, held)]:
                held.log.say(text)
            control.carry_on(held)
        yield held


def study_outcome(clone: Repository, journal: Journal) -> str | None:
    """The status of the theory that the rehearsed study tested, and where its report is."""
    study = load_brief(journal.folder / BRIEF_SNAPSHOT).settings.study
    if not study or journal.run.outcome != "landed":
        return None
    folder = clone.root / folder_of(study)
    command = [*DELEGATE, "status", read_toml(folder / DEFINITION)["theory"]]
    status = subprocess.run(command, cwd=clone.root, capture_output=True, text=True).stdout
    return f"{status}\nReport: {folder / REPORT}"


def _script(request: Request) -> Reply:
    asked = request.prompts[-1]
    if "`Verdict: approve`" in asked or not request.tools:
        return Reply("I am a script, and have reviewed nothing.\n\nVerdict: approve")
    if not any(message["role"] == "assistant" for message in request.messages):
        return Reply("I am a script. I stop here without a summary, so that I am resumed.")
    if request.step:
        return Reply("The summary is written.")
    text = _SUMMARY
    if "refuses the message" in asked:
        text = text.replace("done\n", "done\nSubject: chore: rehearse a brief\n", 1)
    line = shlex.quote(text.replace("\n", r"\n"))  # The live view then shows one line, not a page.
    return Reply(tool="bash", arguments={"command": f"printf %b {line} > {summary.FILE}"})


def _clone(repository: Repository, branch: str, folder: Path) -> Repository:
    source = repository.git
    source("clone", "--quiet", "--shared", "--no-checkout", "--branch", branch, ".", folder)
    git = Git(folder, {"GIT_LFS_SKIP_SMUDGE": "1"})
    git("config", "core.hooksPath", repository.hooks())
    for key, stand_in in _IDENTITY.items():
        git("config", key, source.ask("config", key) or stand_in)
    # So that submodules are found where the user's checkout finds them.
    for key, url in (
        GitSettings.of(source).matching(r"remote\.origin\.url|submodule\..+\.url").items()
    ):
        git("config", key, url)
    git("-c", "core.hooksPath=/dev/null", "reset", "--quiet", "--hard")
    return Repository.around(folder)
