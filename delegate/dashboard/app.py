"""The application: a board of runs with keys that act on them, and a board of research."""

from typing import ClassVar

from textual.app import App, SuspendNotSupported
from textual.binding import Binding, BindingType

from delegate.dashboard import commands, dialogs
from delegate.dashboard.board import Board
from delegate.dashboard.runs import Runs
from delegate.harness.state.repository import Repository
from delegate.runtime.output import plain

_NOTICE_LINES = 4
_NOTICE_CHARACTERS = 400


class RunsBoard(Board):
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, so that the first letters of a message are never taken for keys.
        Binding("s", "say", "Say", priority=True),
        Binding("x", "stop", "Stop"),
        Binding("l", "land", "Land"),
        Binding("a", "attach", "Attach"),
        Binding("r", "app.research", "Research"),
    ]

    def __init__(self, repository: Repository) -> None:
        super().__init__(repository.root.name, Runs(repository))
        self._root = repository.root
        self._unsent: dict[str, str] = {}

    def action_say(self) -> None:
        def send(text: str | None) -> None:
            if name and text:
                self.run_worker(self._say(name, text))

        if name := self.table.selected:
            self.app.push_screen(dialogs.Say(name, self._unsent.pop(name, "")), send)

    def action_stop(self) -> None:
        self._confirm("stop", "Stop {}? Its work stays, and it can be continued.")

    def action_land(self) -> None:
        self._confirm("land", "Check the work of {} as it is now, and land it?")

    def action_attach(self) -> None:
        if not (name := self.table.selected):
            return
        try:
            with self.app.suspend():
                commands.in_foreground(self._root, "attach", name)
        except SuspendNotSupported:
            self.notify(f"In a terminal, run: delegate attach {name}", markup=False)

    def _confirm(self, verb: str, question: str) -> None:
        def act(agreed: bool | None) -> None:
            if name and agreed:
                self.run_worker(self._run(verb, name))

        if name := self.table.selected:
            self.app.push_screen(dialogs.Confirm(question.format(name)), act)

    async def _say(self, name: str, text: str) -> None:
        if not await self._run("say", name, "--detach", "--", text):
            self._unsent[name] = text

    async def _run(self, verb: str, name: str, *more: str) -> bool:
        try:
            ended = await commands.detached(self._root, verb, name, *more)
            succeeded, said = ended.code == 0, ended.output
        except (OSError, ValueError) as error:  # As for a text too long to be an argument.
            succeeded, said = False, str(error)
        last = "\n".join(plain(said).splitlines()[-_NOTICE_LINES:])[-_NOTICE_CHARACTERS:]
        self.notify(
            f"delegate {verb} {plain(name)}\n{last}",
            severity="information" if succeeded else "error",
            timeout=5 if succeeded else 15,
            markup=False,
        )
        self.read_again()
        return succeeded


class ResearchBoard(Board):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r,escape", "app.switch_screen('runs')", "Runs")
    ]

    def __init__(self, repository: Repository) -> None:
        from delegate.dashboard.research import Research  # Slow to load, and not always wanted.

        super().__init__(repository.root.name, Research(repository))


class Dashboard(App[None]):
    TITLE = "delegate watch"
    CSS = dialogs.CSS
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "quit", "Quit"),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, repository: Repository) -> None:
        super().__init__()
        self._repository = repository
        self.animation_level = "none"

    def on_mount(self) -> None:
        self.install_screen(RunsBoard(self._repository), "runs")
        self.push_screen("runs")

    def action_research(self) -> None:
        if not self.is_screen_installed("research"):
            self.install_screen(ResearchBoard(self._repository), "research")
        self.switch_screen("research")
