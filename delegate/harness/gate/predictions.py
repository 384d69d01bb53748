"""What an agent may do to a theory when it proposes predictions: add some, marked as its own."""

from pathlib import Path

from delegate.harness.gate.merge import Merged
from delegate.harness.gate.rejection import Rejection
from delegate.research.design.theory import parse_theory
from delegate.runtime.documents import split_front_matter
from delegate.runtime.errors import InputError
from delegate.runtime.files import decode_text
from delegate.runtime.git import Git

MARK = "(Proposed by an agent.)"


def require_only_additions(git: Git, merged: Merged, path: str) -> None:
    try:
        texts = [
            decode_text(git.content(tree, path) or b"", path) for tree in (merged.tip, merged.tree)
        ]
        old, new = (parse_theory(text, Path(path).stem) for text in texts)
    except InputError as error:
        raise Rejection(str(error)) from error
    added = [text for key, text in new.predictions.items() if key not in old.predictions]
    before, after = (split_front_matter(text, path)[1].split() for text in texts)
    if (old.title, before) != (
        new.title,
        after,
    ) or old.predictions.items() - new.predictions.items():
        raise Rejection("The theory's title, text and earlier predictions must stay as they are.")
    if not added:
        raise Rejection(
            "No prediction was added. If none is worth testing, report `Status: partial`."
        )
    if not all(text.endswith(MARK) for text in added):
        raise Rejection(f"Each new prediction must end with `{MARK}`.")
    known = {text.removesuffix(MARK).strip().lower() for text in old.predictions.values()}
    if any(text.removesuffix(MARK).strip().lower() in known for text in added):
        raise Rejection("A new prediction repeats an earlier one.")
