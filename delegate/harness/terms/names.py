"""A run's name, which is safe as a folder, a branch and a shell word."""

import re
import unicodedata
from pathlib import PurePath

from delegate.runtime.errors import InputError

MAX_NAME_BYTES = 120
SUMMARIES = "summaries"
CAMPAIGN_PAGES = f"{SUMMARIES}/campaigns"


def name_of(brief: str) -> str:
    """The slug of a brief's path or file name. A name is its own slug."""
    stem = re.sub(r"\.(md|markdown|txt)$", "", PurePath(brief).name, flags=re.IGNORECASE)
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", stem))
    name = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", unaccented).lower()))
    if not name:
        raise InputError(f"{brief!r} has no letter or digit to name a run by. Rename the file.")
    if len(name.encode()) > MAX_NAME_BYTES:
        raise InputError(f"{brief}: the name is over {MAX_NAME_BYTES} bytes. Rename the file.")
    return name
