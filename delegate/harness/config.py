"""`delegate.toml`: how runs in one repository are set up, checked and limited."""

import os
import posixpath
import re
import shlex
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from delegate.cloud.settings import CloudSettings
from delegate.runtime.documents import read_toml
from delegate.runtime.settings import Settings, validated

FILE = "delegate.toml"


OPENCODE = "opencode"
AGENTS = (OPENCODE, "claude", "codex", "gemini")
ANY_ACP = "acp:"


def _model(name: str) -> str:
    if len(name.split()) != 1 or "\0" in name:
        raise ValueError(
            f"{name!r:.80} is not a model's name. Write one, such as `provider/model`."
        )
    return name.strip()


def _agent(name: str) -> str:
    name = name.strip()
    is_command = name.startswith(ANY_ACP) and "\0" not in name
    if name not in AGENTS and not (is_command and shlex.split(name.removeprefix(ANY_ACP))):
        raise ValueError(f"write {', '.join(AGENTS)} or acp:COMMAND, not {name!r:.80}.")
    return name


def _command(line: str) -> str:
    if not line.strip() or "\0" in line:
        raise ValueError(f"{line!r} is not a command. Write one, or remove the entry.")
    return line


def _pattern(text: str) -> str:
    pattern = posixpath.normpath(text.strip().replace("\\", "/").lstrip("/"))
    if not text.strip() or pattern.split("/")[0] == "..":
        raise ValueError(f"{text!r} is not in the repository. Give a path from its root.")
    if ", " in text:
        raise ValueError(f"{text!r} looks like several paths. Write them as a list: [a, b].")
    return pattern


def _host(text: str) -> str:
    found = re.fullmatch(
        r"((\*\.)?[\w-]+(\.[\w-]+)*|\[[\da-f:]+\])(:(?P<port>\d+))?", text.lower(), re.ASCII
    )
    if not found or not 0 < int(found["port"] or 1) < 2**16:
        raise ValueError(f"write `host`, `host:port` or `*.domain`, not {text!r:.80}.")
    return found[0]


def _place(text: str) -> str:
    if not text.strip() or "\0" in text or os.path.expanduser(text).startswith("~"):  # noqa: PTH111
        raise ValueError(f"{text!r:.80} is not a path. Name a file or a folder.")
    return text


_ONE_OR_MANY = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)

ModelName = Annotated[str, AfterValidator(_model)]
AgentName = Annotated[str, AfterValidator(_agent)]
Names = Annotated[list[str], _ONE_OR_MANY]
Places = Annotated[list[Annotated[str, AfterValidator(_place)]], _ONE_OR_MANY]
CommandLine = Annotated[str, AfterValidator(_command)]
Commands = Annotated[list[CommandLine], _ONE_OR_MANY]
Patterns = Annotated[list[Annotated[str, AfterValidator(_pattern)]], _ONE_OR_MANY]


class Limits(Settings):
    model_config = ConfigDict(title="Limits")

    resumes: int = Field(5, ge=0)
    """How many times the agent may be resumed."""
    minutes: float = Field(240, gt=0)
    """The agent's total working time."""
    check_minutes: float = Field(30, gt=0)
    """The time for one setup command, commit hook, check or sample of a metric. Unless it is
    set, no more than `minutes`."""
    study_minutes: float = Field(720, gt=0)
    """The most that a brief's study may be forecast to take, or may run."""
    outage_minutes: float = Field(720, ge=0)
    """How long to wait for a provider that is down, or whose usage window is spent."""
    cost: float = Field(20.0, gt=0)
    """Total dollars, subagents included. An unknown price is estimated on the high side."""
    stall_minutes: float = Field(10, gt=0)
    """How long the model may be silent while no tool runs."""
    total_cost: float | None = Field(None, gt=0)
    """Dollars for all the briefs or attempts of one command together."""
    reviews: int = Field(2, ge=0)
    """How often a reviewer's objections may go back to the agent."""
    quiet_minutes: float = Field(5, ge=0)
    """How long a measurement waits for other runs to go idle."""
    cloud_hours: float = Field(0, ge=0)
    """The machine-hours that the agent may launch in all, with `delegate cloud`."""

    def given(self) -> dict[str, float]:
        """The limits that were set, as against those left at their defaults."""
        return self.model_dump(exclude_unset=True)


class Price(Settings):
    """Dollars for a million tokens."""

    input: float = Field(ge=0)
    """For input."""
    output: float = Field(ge=0)
    """For output."""
    cached: float | None = Field(None, ge=0)
    """For input that is read from the provider's cache. Without it, as `input`."""


_ONE_PRICE = BeforeValidator(
    lambda value: value if isinstance(value, dict | Price) else {"input": value, "output": value}
)


class Staffed(Settings):
    """The keys that a brief shares with the repository, and replaces."""

    agent: AgentName | None = None
    """`opencode`, the default, or `claude`, `codex`, `gemini` or `acp:COMMAND`."""
    model: ModelName | None = None
    """For opencode, `provider/model`. Without it, the agent's own default."""
    review_agent: AgentName | None = None
    """The reviewer, if another than the author."""
    review_model: ModelName | None = None
    """The reviewer's model."""


class Config(Staffed):
    prices: dict[str, Annotated[Price, _ONE_PRICE]] = Field(default_factory=dict)
    """By model, or by a pattern such as `ollama/*`. The longest match wins over any other price."""
    setup: Commands = Field(default_factory=list)
    """Shell commands run in each new worktree, and in the clean checkout before the checks."""
    checks: Commands = Field(default_factory=list)
    """Shell commands that must pass on the commit that lands. Each line must succeed. Tracked
    files are restored before each check, and the first and last 250 kB of its output are kept."""
    shared: Names = Field(default_factory=list)
    """Files and folders linked into each worktree under `.shared/`."""
    protected: Patterns = Field(default_factory=list)
    """Paths that no run may change. `delegate.toml`, the brief and the summaries always are.
    A path covers all below it, and in a pattern `*` also matches `/`."""
    max_file_mb: float = Field(10, gt=0)
    """The largest file that may land, unless Git LFS tracks it."""
    max_commit_mb: float = Field(100, gt=0)
    """The most that a run's new and changed files may hold together, those of Git LFS aside."""
    max_new_files: int = Field(5000, ge=0)
    """The most files that a run may add."""
    lfs: bool = True
    """Whether worktrees and checks get the content of Git LFS files, or only their pointers."""
    store: str | None = None
    """Where studies keep large artifacts: a folder or an `s3://` URL. `DELEGATE_STORE` overrides
    it. By default `.git/delegate/store`, which all worktrees share."""
    sandbox: Literal["auto", "required", "off"] = "auto"
    """Where no sandbox works, `auto` runs only rehearsals. `required` refuses those too, and
    ignores `DELEGATE_SANDBOX=off`."""
    readable: Places = Field(default_factory=list)
    """More files, folders and s3:// prefixes that sandboxed code may read, from the root."""
    writable: Places = Field(default_factory=list)
    """More that sandboxed code may write to."""
    network: Annotated[list[Annotated[str, AfterValidator(_host)]], _ONE_OR_MANY] = Field(
        default_factory=list
    )
    """More hosts that sandboxed code may reach: `host` (ports 80 and 443), `host:port` or
    `*.domain`. A port of `localhost` appears on the sandbox's own loopback, for any protocol."""
    pass_env: Names = Field(default_factory=list)
    """More environment variables that sandboxed code gets."""
    notify: CommandLine | None = None
    """A shell command that runs, outside the sandbox and for at most 30 s, when a run or campaign
    ends or needs you. It gets `DELEGATE_NAME`, `DELEGATE_STATE` and `DELEGATE_REASON`."""
    pr: bool = False
    """Whether runs open pull requests, instead of landing."""
    pr_command: CommandLine | None = None
    """A shell command that opens a pull request and prints its address, instead of `gh` or `glab`.
    It runs in your checkout, outside the sandbox, with `DELEGATE_BRANCH`, `DELEGATE_BASE_BRANCH`,
    `DELEGATE_COMMIT`, `DELEGATE_TITLE` and `DELEGATE_BODY_FILE`."""
    pr_update_command: CommandLine | None = None
    """A command that runs after each later push. It also gets the address, as `DELEGATE_PR`."""
    limits: Limits = Field(default_factory=Limits)
    """See below. Limits count across continuations of a run."""
    cloud: CloudSettings = Field(default_factory=CloudSettings)
    """See below."""


def load_config(root: Path) -> Config:
    path = root / FILE
    return validated(Config, read_toml(path), path) if path.exists() else Config()
