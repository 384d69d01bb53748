"""Which results in the store a study still needs."""

import re
from collections.abc import Callable
from pathlib import Path

from delegate.research.actions.register import read_study
from delegate.research.checkout import Checkout
from delegate.research.design.definition import study_ids
from delegate.research.layout import ATTEMPT_REFS, DEFINITION, RECORDS, STUDIES

_KEY = re.compile(rb"\b[0-9a-f]{24}\b")


def steps_in_use(checkout: Checkout) -> Callable[[str], str]:
    """Says, of a step's folder in the store, why it is needed. Empty text if it is not."""
    named, unfinished = set[bytes](), []
    git = checkout.git
    folders = {checkout.root, *git.checkouts().values()}
    for each in (Checkout.around(folder) for folder in folders if (folder / STUDIES).is_dir()):
        for study in study_ids(each.root):
            files = filter(
                Path.is_file, (each.folder(study) / name for name in (RECORDS, DEFINITION))
            )
            named.update(key for file in files for key in _KEY.findall(file.read_bytes()))
            found = read_study(each, study)
            runs = found.runs_of(found.registrations[-1]) if found.registrations else []
            if any(run.state in ("not run", "unfinished") for run in runs):
                unfinished.append(study)
    # Other branches, and the attempts of runs that never landed.
    blobs = {
        entry.id
        for commit in set(
            git.refs("refs/heads/", "refs/remotes/", "refs/stash", f"{ATTEMPT_REFS}/").values()
        )
        for path, entry in git.entries(commit, STUDIES).items()
        if path.endswith((RECORDS, DEFINITION))
    }
    named.update(key for content in git.objects(blobs).values() for key in _KEY.findall(content))

    def why_needed(folder: str) -> str:
        if folder.rpartition("-")[2].encode() in named:
            return "a study's records name them"
        # Its cells record their steps only once they have ended.
        return f"the study {min(unfinished)} can go on" if unfinished else ""

    return why_needed
