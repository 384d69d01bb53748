"""`delegate diff`."""

import os
import sys
from pathlib import Path

from delegate.cli.reports import RunName
from delegate.harness.diffs import diff_of
from delegate.harness.state import waitlist
from delegate.harness.state.repository import Repository
from delegate.harness.terms.names import name_of
from delegate.runtime.output import JsonFlag, note, show, show_json


def diff(name: RunName, json: JsonFlag = False) -> None:
    """Print a run's changes as a patch, whatever its state."""
    repository, slug = Repository.around(Path.cwd()), name_of(name)
    has_not_begun = not repository.latest(slug) and waitlist.standing(repository, slug)
    lines = [] if has_not_begun else diff_of(repository, repository.find(name).run)
    patch = "".join(f"{line}\n" for line in lines)
    if json:
        show_json({"name": slug, "diff": patch})
    elif not patch:
        note(f"{slug} has no changes.")
    elif sys.stdout.isatty():
        show(patch.removesuffix("\n"))
    else:
        sys.stdout.buffer.write(os.fsencode(patch))  # Byte for byte, for `git apply`.
