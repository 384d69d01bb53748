"""A task from the command line, saved as a brief."""

import itertools
import os
import re
import textwrap
from pathlib import Path

from delegate.harness.isolation.secrecy import text_of
from delegate.harness.state.repository import Repository
from delegate.harness.terms.brief import MAX_BYTES, parse_brief
from delegate.harness.terms.names import SUMMARIES, name_of
from delegate.research.layout import BRIEFS
from delegate.runtime.errors import InputError
from delegate.runtime.files import decode_text, write_atomically
from delegate.runtime.output import note, size

MAX_NAME_WORDS = 6
MAX_HEADING = 72


def save_task(repository: Repository, data: bytes) -> Path:
    """The same text is the same brief, so the same command continues its run."""
    if len(data) > MAX_BYTES:
        raise InputError(f"The task is larger than the limit of {size(MAX_BYTES)}. Shorten it.")
    text = decode_text(data, "The task").strip() + "\n"
    title = parse_brief(text, "", "The task").body.strip().partition("\n")[0]
    if text.startswith(title) and not title.startswith("#"):  # A heading is the commit's subject.
        heading = textwrap.shorten(title[:200], MAX_HEADING, placeholder="…")
        text = f"# {text}" if text == f"{heading}\n" else f"# {heading}\n\n{text}"
    words = re.findall(r"[^\W_]+", title[:200])[:MAX_NAME_WORDS]
    stem = name_of("-".join(words)[: 60 if title.isascii() else 25] or "task")
    for name in itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2))):
        path = repository.root / BRIEFS / f"{name}.md"
        if text_of(path) == text:
            break
        is_taken = repository.latest(name) or (repository.root / SUMMARIES / path.name).exists()
        if not (is_taken or os.path.lexists(path)):
            write_atomically(path, text)
            note(f"Saved as {repository.relative(path)}")
            break
    return path
