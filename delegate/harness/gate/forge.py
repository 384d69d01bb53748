"""Opening and updating a pull request, with `gh`, `glab` or the user's own command."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from delegate.harness.config import FILE, Config
from delegate.harness.state.journal import COMMANDS_LOG
from delegate.harness.state.repository import Repository
from delegate.harness.workspace.space import Workspace
from delegate.runtime.errors import SetupError
from delegate.runtime.files import write_atomically
from delegate.runtime.processes import Place, run_to_end, size_of

SECONDS = 120
MAX_BODY_CHARACTERS = 60_000
_ADDRESS = re.compile(r"https?://[^\s\"'<>]+")
# Where a forge would act on text: a mention, a reference, an image, a word that closes an issue,
# or a GitLab quick action.
_ACTS = re.compile(
    r"(?<![^\W_])@(?=\S)|&(?!lt;)(?=#|\w+;)|[#!](?=\d)|!(?=\[)|\bGH-(?=\d)|^[ \t]*(?=/\w)"
    r"|\b(?:clos|fi(?=x)|resolv|implemen|reope)(?=\w+:?\s+(?:issues?\s+)?http)",
    re.IGNORECASE | re.MULTILINE,
)
_WORD_JOINER = "\u2060"


@dataclass(frozen=True)
class PullRequest:
    branch: str
    title: str
    body: str


def inert(text: str) -> str:
    """Reads the same, but sets nothing off."""
    return _ACTS.sub(rf"\g<0>{_WORD_JOINER}", text)


def inert_markdown(text: str) -> str:
    """Code sets nothing off, and is left fit for copying."""
    lines, code_lines = text.split("\n"), set[int]()
    for token in MarkdownIt().parse(text):
        if token.type == "fence" and token.level == 0 and token.map:
            code_lines.update(range(*token.map))
    prose = [line for number, line in enumerate(lines) if number not in code_lines]
    # Only where no other syntax could make a forge pair the backticks differently.
    are_paired = all(line.count("`") % 2 == 0 and "``" not in line for line in prose)

    def outside_code(line: str) -> str:
        if not are_paired or re.search(r"[\\|<\[]", line):
            return inert(line)
        return "`".join(
            part if odd % 2 else inert(part) for odd, part in enumerate(line.split("`"))
        )

    return "\n".join(
        each if n in code_lines else outside_code(each) for n, each in enumerate(lines)
    )


def require_tool(repository: Repository, config: Config, remote: str) -> str:
    if config.pr_command:
        return "sh"
    url = repository.git("remote", "get-url", remote).lower()
    tools = ["glab"] if "gitlab" in url else ["gh"] if "github" in url else ["gh", "glab"]
    if tool := next(filter(shutil.which, tools), None):
        return tool
    raise SetupError(
        f"A pull request needs {' or '.join(tools)}. Install it and log in, or set `pr_command` "
        f"in {FILE}."
    )


def submit(space: Workspace, request: PullRequest, address: str | None) -> str:
    """Open it, or update the one at `address`. Returns its address."""
    run, body = space.run, space.log.folder / "pull-request.md"
    title, text = inert(request.title), inert_markdown(request.body)[:MAX_BODY_CHARACTERS]
    write_atomically(body, text.encode(errors="replace"))
    command = _command(space, PullRequest(request.branch, title, text), body, address)
    if not command:
        return str(address)
    # As variables, so that an agent's words are never part of the user's command.
    variables = {
        "DELEGATE_BRANCH": request.branch,
        "DELEGATE_BASE_BRANCH": run.branch,
        "DELEGATE_COMMIT": str(run.landing.commit),
        "DELEGATE_TITLE": title,
        "DELEGATE_BODY_FILE": str(body),
        "DELEGATE_PR": address or "",
    }
    log = space.log.folder / COMMANDS_LOG
    start, place = size_of(log), Place(space.repository.root, os.environ | variables, run.owner)
    finished = run_to_end(command, place, log, SECONDS)
    space.log.secrets.redact(log, start)
    found = address or next(reversed(_ADDRESS.findall(finished.output)), None)
    if found and (finished.code == 0 or "already exists" in finished.output):
        return space.log.secrets.hide(found)
    fault = "printed no address" if finished.code == 0 else "failed"
    said = f"`{request.branch}` is pushed, but the command for its pull request {fault}."
    raise SetupError(f"{said} {finished.output}".strip())


def _command(space: Workspace, request: PullRequest, body: Path, address: str | None) -> list[str]:
    config, base, title = space.config, space.run.branch, f"--title={request.title}"
    match require_tool(space.repository, config, str(space.run.order.remote)):
        case "gh":
            new = ["create", f"--head={request.branch}", f"--base={base}"]
            return [
                "gh",
                "pr",
                *(["edit", address] if address else new),
                title,
                f"--body-file={body}",
            ]
        case "glab":
            new = ["create", f"--source-branch={request.branch}", f"--target-branch={base}"]
            action = ["update", request.branch] if address else new
            return ["glab", "mr", *action, title, f"--description={request.body}", "--yes"]
    line = config.pr_update_command if address else config.pr_command
    return ["sh", "-c", line] if line else []
