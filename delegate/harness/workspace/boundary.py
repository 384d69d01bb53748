"""From the user's terms to what confined code may reach."""

import os
from dataclasses import dataclass
from pathlib import Path

from delegate.harness.config import Config
from delegate.harness.isolation import sandbox
from delegate.harness.isolation.hosts import Host
from delegate.harness.isolation.shell import Policy
from delegate.harness.state.repository import WORKTREES, Repository
from delegate.harness.terms.terms import Terms
from delegate.runtime.files import cache_folder
from delegate.runtime.templates import listed

SWITCH = "DELEGATE_SANDBOX"


@dataclass(frozen=True)
class Opened:
    """What the user's terms open, outside the run's own checkouts."""

    readable: list[Path]
    writable: list[Path]
    readable_urls: list[str]
    writable_urls: list[str]

    def covers(self, location: str) -> bool:
        if _is_url(location):
            prefixes = [*self.readable_urls, *self.writable_urls]
            return any(f"{location}/".startswith(f"{each.rstrip('/')}/") for each in prefixes)
        folders = [*self.readable, *self.writable]
        return any(Path(location).is_relative_to(each.resolve()) for each in folders)


def is_switched_off(config: Config) -> bool:
    return config.sandbox == "off" or (config.sandbox == "auto" and os.environ.get(SWITCH) == "off")


def require_sandbox(config: Config, is_rehearsal: bool = False) -> None:
    """A rehearsal runs nothing that a model wrote, so it can do without."""
    if not is_switched_off(config) and (config.sandbox == "required" or not is_rehearsal):
        sandbox.require()


def opened_by(terms: Terms, root: Path) -> Opened:
    readable = [*terms.config.readable, *_declared_inputs(terms, root)]
    return Opened(
        [*terms.shared.values(), *_paths(readable, root)],
        _paths(terms.config.writable, root),
        list(filter(_is_url, readable)),
        list(filter(_is_url, terms.config.writable)),
    )


def policy_of(terms: Terms, opened: Opened, repository: Repository, users_own: Path) -> Policy:
    """`users_own` is the user's checkout, of which a rehearsal's `repository` is a clone."""
    config = terms.config
    hidden = [repository.root, repository.root / WORKTREES, users_own, users_own / ".git"]
    variables = {"DELEGATE_CHECKOUT": str(users_own)}
    if not config.lfs:
        variables["GIT_LFS_SKIP_SMUDGE"] = "1"
    for folder in opened.writable:
        if not os.path.lexists(folder):
            folder.mkdir(parents=True)
    return Policy(
        is_confined=not (is_switched_off(config) or (terms.is_rehearsal and sandbox.obstacle())),
        readable=opened.readable,
        writable=opened.writable,
        hidden=[*hidden, cache_folder() / "checkouts"],
        hosts=[Host.parse(each) for each in config.network],
        passed=config.pass_env,
        variables=variables,
    )


def why_unconfined(config: Config) -> str:
    if config.sandbox == "off":
        return '`sandbox = "off"`'
    return f"`{SWITCH}=off`" if is_switched_off(config) else "this machine has no sandbox"


def describe(config: Config, is_confined: bool) -> str:
    """For `Verified`."""
    if not is_confined:
        why = why_unconfined(config)
        return (
            f"**This run was unconfined** ({why}): its code could read and write all that you can."
        )
    settings = {
        name: getattr(config, name) for name in ("readable", "writable", "network", "pass_env")
    }
    opened = "; ".join(f"{name} {listed(values)}" for name, values in settings.items() if values)
    return (
        f"The agent and all commands were confined by {sandbox.NAME}, which was tested first."
        + (f" Opened by `delegate.toml`: {opened}." if opened else "")
    )


def _declared_inputs(terms: Terms, root: Path) -> list[str]:
    """By the study as the user's checkout has it, so that an agent cannot open a file to itself.

    An agent may have landed that study earlier, so whatever may hold keys needs `readable`.
    """
    if not terms.brief.settings.study:
        return []
    from delegate.research.actions.judge import declared_inputs

    def may_hold_keys(text: str) -> bool:
        path = _paths([text], root)[0].resolve()
        holds_much = Path.home().is_relative_to(path) or root.is_relative_to(path)
        own_part = path.relative_to(os.path.commonpath([path, root]))
        is_of_runs = path.is_relative_to(root / WORKTREES)
        return holds_much or is_of_runs or any(part.startswith(".") for part in own_part.parts)

    inputs = declared_inputs(root, terms.brief.settings.study)
    return [text for text in inputs if _is_url(text) or not may_hold_keys(text)]


def _paths(entries: list[str], root: Path) -> list[Path]:
    local = (entry for entry in entries if not _is_url(entry))
    return [Path(os.path.normpath(root / Path(entry).expanduser())) for entry in local]


def _is_url(text: str) -> bool:
    return text.lower().startswith("s3://")
