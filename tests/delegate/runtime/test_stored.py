import json
import subprocess
import sys

import pytest
from pydantic import BaseModel

from delegate.runtime.errors import FormatError
from delegate.runtime.stored import Format

NOTES = Format(
    4,
    upgrades={
        1: lambda values: values | {"words": values["text"].split()},
        3: lambda values: values | {"count": len(values["words"])},
    },
)


class Note(BaseModel):
    format: int
    count: int


def parse(content):
    return NOTES.parse(Note.model_validate, content, "note.json", "Delete it.")


@pytest.mark.parametrize(
    "values",
    [
        {"format": 1, "text": "a b"},
        {"format": 2, "words": ["a", "b"]},
        {"format": 3, "words": ["a", "b"]},
        {"format": 4, "count": 2},
    ],
)
def test_an_old_document_passes_through_every_later_upgrade(values):
    assert NOTES.upgrade(values, "note.json")["count"] == 2
    assert parse(json.dumps(values)) == Note(format=values["format"], count=2)


def test_a_newer_document_is_refused_by_name_whatever_its_shape():
    with pytest.raises(FormatError, match=r"note\.json is of format 5, .* up to 4\. Upgrade"):
        parse('{"format": 5, "count": "many"}')
    with pytest.raises(FormatError, match=r"run\.json is of version 2"):
        Format(1, key="version").upgrade({"version": 2}, "run.json")


@pytest.mark.parametrize(
    "content",
    [
        *(b"", b"\xff", b"[]", b"{}", b'{"format": "1"}', b'{"format": true}', b'{"format": 0}'),
        *(b'{"format": 1}', b'{"format": 1, "text": 7}', b'{"format": 4, "count": "many"}'),
        pytest.param(b"[" * 100_000, id="deep"),
    ],
)
def test_a_damaged_document_is_named_in_one_line_with_its_cure(content):
    with pytest.raises(FormatError, match=r"^note\.json is damaged \(.+\)\. Delete it\.$"):
        parse(content)


def test_the_reader_loads_no_library():
    code = "import sys, delegate.runtime.stored; sys.exit('pydantic' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
