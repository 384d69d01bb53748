"""What an agent may do to a theory when it proposes predictions: add some, marked as its own."""

from pathlib import Path

from delegate.harness.gate.merge import Merged
from delegate.harness.gate.rejection import Rejection
from delegate.research.design.theory import parse_theory
from delegate.runtime.errors import InputError
from delegate.runtime.files import decode_text
from delegate.runtime.git import Git

MARK = "(Proposed by an agent.)"


def require_only_additions(git: Git, merged: Merged, path: str) -> None:
    try:
        old, new = (
            parse_theory(decode_text(git.content(tree, path) or b"", path), Path(path).stem)
            for tree in (merged.tip, merged.tree)
        )
    except InputError as error:
        raise Rejection(str(error)) from error
    added = [text for key, text in new.predictions.items() if key not in old.predictions]
    if new.title != old.title or not old.predictions.items() <= new.predictions.items():
        raise Rejection("The theory's title and its earlier predictions must stay as they are.")
    if not added:
        raise Rejection(
            "No prediction was added. If none is worth testing, report `Status: partial`."
        )
    if not all(text.endswith(MARK) for text in added):
        raise Rejection(f"Each new prediction must end with `{MARK}`.")
    known = {text.removesuffix(MARK).strip().lower() for text in old.predictions.values()}
    if any(text.removesuffix(MARK).strip().lower() in known for text in added):
        raise Rejection("A new prediction repeats an earlier one.")
