"""The dashboard under Textual's pilot, over real runs."""

import os
import pty
import re
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace

import pytest
from textual import events

from delegate.dashboard import commands
from delegate.harness.state import transcript, waitlist
from delegate.harness.state.journal import Journal
from delegate.harness.state.run import Spending, Status
from delegate.runtime.processes import Finished

from project import amend, wait_for

HOSTILE = "[red]a[/] [@click=app.quit]b[/] [/] \x1b[2J\x1b]0;title\x07\x9b31m\u202ec"
INERT = "[red]a[/] [@click=app.quit]b[/] [/] \ufffd31m\ufffdc"


def copy_of(project, job, name, **changes):
    run = replace(job.log.run, name=name, **changes)
    return Journal.create(project.repository.folder_of(name) / "1", run)


def test_a_run_is_followed_from_its_start_to_its_landing(project, watch):
    project.commit({"delegate.toml": 'checks = ["echo 3 tests passed"]\n'})

    async def scene(user):
        await user.sees("No runs yet")
        await user.press("s", "x", "l", "a", "down")
        job = project.prepare()
        with project.repository.run_lock("job").held():
            job.log.journal.record(Status("working"), Spending(cost=1.25))
            job.log.say("edit new.txt", "tool")
            await user.until(lambda: re.search(r"job +working +\w+s +\$1.25", user.screen))
            await user.sees("1 running", "ago: edit new.txt", "tool    edit new.txt")
            await user.press("right")
            await user.sees("No changes.")
            project.work("echo fresh > new.txt")
            await user.sees("b/new.txt", "+fresh")
        await user.sees_row("job interrupted")
        project.land()
        await user.sees_row("job landed")
        await user.sees("+fresh")
        await user.press("right")
        await user.sees("3 tests passed", f"landed as {project.tip[:10]}")
        await user.press("right")
        await user.sees("It works.")
        await user.press("end")
        await user.sees("## Verified")

    watch(scene)


def test_text_from_agents_stays_text_on_every_page(project, watch):
    project.commit({"delegate.toml": 'checks = ["cat hostile; false"]\n'})
    job = project.prepare()
    project.work("true")
    (project.worktree() / "hostile").write_text(HOSTILE)
    project.land()
    job.log.say(HOSTILE, "agent")
    amend(
        project.repository.find("job"),
        status={"reason": f"Why: {HOSTILE}"},
        remarks={"warnings": [f"Mind {HOSTILE}"]},
    )

    async def scene(user):
        for start in ("agent   ", "+", "\n ", "Mind "):
            await user.sees(start + INERT, "Why: [red]a[/]")
            assert not {"\x1b", "\x07", "\x9b", "\u202e"} & set(user.screen)
            styles = [s.style for strip in user.strips for s in strip if s.style]
            assert not any("app.quit" in str(style.meta) or style.link for style in styles)
            await user.press("tab")

    watch(scene)


def test_the_selection_stays_with_its_run_in_a_long_list(project, watch):
    job = project.prepare()
    for number in range(40):
        old = copy_of(
            project, job, f"old-{number}", started=100 - number, status=Status(outcome="discarded")
        )
        transcript.append(old.folder, "agent", f"I am number {number}.")

    async def scene(user):
        await user.sees("▌job", "1 waiting for you · 40 over")
        await user.press("G", "up")
        await user.sees("▌old-38", "agent   I am number 38.")
        copy_of(project, job, "newcomer")
        await user.sees("2 waiting for you", "▌old-38")
        await user.press("g")
        await user.pilot.click("Table", offset=(3, 3))
        await user.sees("▌old-0", "agent   I am number 0.")
        await user.press("z")
        await user.until(lambda: "LAST ACTION" not in user.screen)
        await user.sees("old-0 · discarded")

    watch(scene)


def test_the_transcript_holds_still_while_its_reader_has_scrolled_back(project, watch):
    job = project.prepare()
    for number in range(600):
        job.log.say(f"step {number}.", "tool")

    async def scene(user):
        await user.sees("tool    step 599.")
        await user.press("home")
        await user.sees("paused", "For what came before: delegate logs job", "step 100.")
        job.log.say("the news", "agent")
        amend(job.log.journal, spending={"cost": 7})
        await user.sees("$7.00")
        assert "step 100." in user.screen
        await user.press("end")
        await user.sees("agent   the news")
        job.log.say("more news", "agent")
        await user.sees("agent   more news")

    watch(scene)


def test_the_briefs_of_a_batch_are_listed_before_they_start(project, watch):
    amend(project.prepare().log.journal, status={"outcome": "discarded"})

    async def scene(user):
        await user.sees_row("job discarded")
        with waitlist.enlisted(project.repository, ["job", "later"]):
            await user.sees_row("job queued later queued")
            await user.sees("2 queued · 0 over", "has yet to start it.")
        waitlist.hold(project.repository, "later", "It comes after job.")
        await user.sees_row("later held It comes after job.")
        await user.sees("2 waiting for you")

    watch(scene)


def test_a_damaged_journal_spoils_only_its_own_row(project, watch):
    job = project.prepare()
    copy_of(project, job, "broken").path.write_text("{]\n")

    async def scene(user):
        await user.sees_row("broken unreadable")
        await user.sees("▌job")
        await user.press("down")
        await user.sees("is damaged")

    watch(scene)


def test_landing_asks_first_and_survives_the_dashboard_and_can_be_stopped(project, watch):
    started, gate = project.outside / "started", project.outside / "gate"
    check = f"touch '{started}'; until [ -e '{gate}' ]; do sleep 0.05; done"
    project.configure(checks=check, writable=str(project.outside))
    project.work()
    holder = project.repository.run_lock("job").holder

    async def land(user):
        await user.sees("▌job")
        await user.press("l")
        await user.sees("land it?")
        await user.press("n")
        assert holder() is None
        await user.press("l", "y")
        await user.until(started.exists)
        await user.sees_row("job checking")
        await user.press("q")

    async def stop(user):
        await user.sees_row("job checking")
        await user.press("x", "y")
        await user.sees("delegate stop job")
        await user.sees_row("job stopped")

    try:
        watch(land)
        assert os.getsid(holder()) != os.getsid(0)
        watch(stop)
        started.unlink()
        watch(land)
    finally:
        gate.touch()
    wait_for(lambda: holder() is None)
    assert project.read("new.txt") == "new\n"


def test_a_message_is_one_argument_and_is_kept_if_it_is_refused(project, watch, monkeypatch):
    project.prepare()
    calls = []

    async def refuse(root, *arguments):
        calls.append(arguments)
        return Finished(2, "error: [red]no[/] [/]\x1b[2J!")

    monkeypatch.setattr(commands, "detached", refuse)

    async def scene(user):
        await user.sees("▌job")
        await user.press("s", "q", "escape", "s", *"-x $q")
        user.app.post_message(events.Paste(" two\nlines"))
        await user.sees("-x $q two lines")
        await user.press("enter")
        await user.sees("error: [red]no[/] [/]!")
        assert calls == [("say", "job", "--detach", "--", "-x $q two lines")]
        await user.press("s")
        await user.sees("Say to job:", "-x $q")

    watch(scene)


def test_without_a_terminal_it_names_the_commands_for_scripts(project):
    assert "delegate ls --json" in project.delegate("watch", code=2).err


@pytest.fixture
def terminal(project):
    """`delegate watch` on a pseudo-terminal: the process, its keyboard, and what it has drawn."""
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [sys.executable, "-m", "delegate", "watch"],
        cwd=project.root,
        env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "80", "LINES": "24"},
        **dict.fromkeys(["stdin", "stdout", "stderr"], theirs),
    )
    os.close(theirs)
    drawn = bytearray()

    def read():
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                drawn.extend(chunk)

    reader = threading.Thread(target=read)
    reader.start()
    yield process, lambda keys: os.write(ours, keys), drawn
    process.kill()
    process.wait()
    reader.join()
    os.close(ours)


def test_attach_borrows_a_real_terminal_and_gives_it_back(project, terminal):
    process, type_in, drawn = terminal
    project.prepare().log.say(HOSTILE, "agent")
    wait_for(lambda: b"[@click=app.quit]" in drawn)
    type_in(b"a")
    wait_for(lambda: b"Press Enter" in drawn)  # The run has no conversation to open.
    assert b"\x1b]0;title" not in drawn
    drawn.clear()
    type_in(b"\n")
    wait_for(lambda: b"LAST ACTION" in drawn)
    type_in(b"q")
    assert process.wait() == 0
