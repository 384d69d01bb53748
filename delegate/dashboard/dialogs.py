"""The two questions that the dashboard asks."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from delegate.runtime.output import plain

CSS = """
ModalScreen { align: center middle; background: $background 40%; }
ModalScreen > Vertical {
    width: 90%; max-width: 100; height: auto; padding: 0 1;
    border: round $primary; background: $surface;
}
ModalScreen .keys { color: $text-muted; }
"""


class Confirm(ModalScreen[bool]):
    BINDINGS: ClassVar[list[BindingType]] = [
        ("y", "dismiss(True)", "Yes"),
        ("n,escape", "dismiss(False)", "No"),
    ]

    def __init__(self, question: str) -> None:
        super().__init__()
        self._question = question

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(plain(self._question), markup=False)
            yield Static("y: yes · n: no", classes="keys")


class _Message(Input):
    def on_paste(self, event: events.Paste) -> None:
        """Keep every line, where Textual would keep only the first."""
        event.prevent_default().stop()
        self.replace(" ".join(plain(event.text).splitlines()), *self.selection)


class Say(ModalScreen[str]):
    """Gives an empty text if it is cancelled."""

    BINDINGS: ClassVar[list[BindingType]] = [("escape", "dismiss('')", "Cancel")]

    def __init__(self, name: str, draft: str) -> None:
        super().__init__()
        self._run, self._draft = name, draft

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(plain(f"Say to {self._run}:"), markup=False)
            yield _Message(self._draft, select_on_focus=False)
            yield Static("Enter: send · Esc: cancel", classes="keys")

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())
