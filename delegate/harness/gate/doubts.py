"""Changes that only a person may land, since unconfined programs will obey them."""

import os
import posixpath
import re
from collections.abc import Iterator

from delegate.harness.gate.merge import Merged
from delegate.harness.gate.steering import unasked_changes
from delegate.harness.gate.trees import TreeFiles
from delegate.harness.isolation.toolchains import own_packages
from delegate.harness.terms.guards import covers
from delegate.harness.terms.steering.scripts import scripts_of
from delegate.harness.terms.terms import Terms
from delegate.harness.workspace.space import Workspace
from delegate.research.layout import BRIEFS
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.gitreader import LINK_MODE
from delegate.runtime.templates import listed

_AGENTS_SETTINGS = (
    *("opencode.json", "opencode.jsonc", "tui.json", "tui.jsonc", ".opencode", ".mcp.json"),
    *(".claude/settings*", ".claude/hooks", ".codex", ".gemini/settings.json"),
)
_PROGRAMS_OF_GIT = r"gpg\.(.+\.)?program|core\.(sshcommand|askpass)|credential\.(.+\.)?helper"


def doubts_about(space: Workspace, terms: Terms, merged: Merged) -> Iterator[str]:
    """Why a person must read the work, as unconfined programs will obey it once it lands."""
    git, root = space.repository.git, space.repository.root
    changed, work = unasked_changes(git, terms, merged), TreeFiles(git, merged.tree)

    if found := [p for p in changed if any(covers(each, p) for each in _AGENTS_SETTINGS)]:
        yield f"It changes settings that your own agent obeys, unconfined: {listed(found)}."

    own = [terms.config.notify, terms.config.pr_command, terms.config.pr_update_command]
    programs = [*own, *space.shell.git_settings.matching(_PROGRAMS_OF_GIT).values()]
    lines = " ".join(filter(None, programs)).replace(f"{root}/", "")
    called = scripts_of([lines], work.entries, work.read) if lines else set()
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", lines)}
    if found := [p for p in changed if p in called or (p in words and work.is_program(p))]:
        yield f"It changes what `notify`, `pr_command` or git runs, unconfined: {listed(found)}."

    if packages := [each.name for each in own_packages() if each.parent == root]:
        code = [path for path in changed if path.endswith((".py", ".j2", ".pyc", ".so"))]
        if found := [p for p in code if any(covers(each, p) for each in packages)]:
            yield (
                "It changes the harness that judges later runs, as that is installed from this "
                f"checkout: {listed(found)}. One that `uv tool install .` puts apart would land it."
            )

    base, hooks = TreeFiles(git, merged.tip), os.path.relpath(space.repository.hooks(), root)
    hooks = hooks.removesuffix("/_")  # husky's own folder, beside the user's hooks.
    if found := [p for p in changed if posixpath.dirname(p) == hooks and p not in base.entries]:
        yield f"It adds hooks that your own git would run, unconfined: {listed(found)}."

    briefs = [p for p in changed if covers(BRIEFS, p) and p in base.entries and p in work.entries]
    if found := [p for p in briefs if _front_matter(base.read(p)) != _front_matter(work.read(p))]:
        yield f"It changes the front matter of other briefs: {listed(found)}."

    policy = space.shell.policy
    opened = [os.path.relpath(each, root) for each in [*policy.readable, *policy.writable]]

    def may_lead_anywhere(link: str) -> bool:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(link), work.read(link)))
        is_committed = any(f"{each}/".startswith(f"{target}/") for each in work.entries)
        return not is_committed or any(covers(link, each) for each in opened)

    if found := [
        path for path in changed if work.mode(path) == LINK_MODE and may_lead_anywhere(path)
    ]:
        yield f"It makes links that may lead to files of yours: {listed(found)}."


def _front_matter(text: str) -> object:
    try:
        return split_front_matter(text.removeprefix("\ufeff").replace("\r\n", "\n"), "a brief")[0]
    except InputError:
        return text
