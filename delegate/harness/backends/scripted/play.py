"""What a script sees and says, whichever agent calls it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

# Each agent's tool for commands, and the argument that takes the line.
SHELLS = {
    "bash": "command",
    "shell": "command",
    "Bash": "command",
    "exec_command": "cmd",
    "run_shell_command": "command",
}


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, Any]]
    """As Chat Completions has them: a `role` and a `content` each."""
    session: str
    tools: list[str]
    key: str

    @property
    def prompts(self) -> list[str]:
        return [text_in(each["content"]) for each in self.messages if each["role"] == "user"]

    @property
    def step(self) -> int:
        """How many replies the last prompt has had."""
        roles = [message["role"] for message in reversed(self.messages)]
        return roles[: roles.index("user")].count("assistant")


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool: str | None = None
    """`bash`, with a `command`, stands for any agent's shell."""
    arguments: dict[str, Any] = field(default_factory=dict)
    finish: str | None = "stop"
    """None breaks the stream off unfinished."""
    tokens: int = 1
    """With 0, the provider reports no usage."""
    status: int = 200
    """With any other, `text` is the provider's error."""
    headers: dict[str, str] = field(default_factory=dict)


Script = Callable[[Request], Reply]


def text_in(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return str(content or "")
