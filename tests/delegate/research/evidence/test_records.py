"""Records and stored steps of every released format still open."""

from pathlib import Path

import pytest

from delegate.research.evidence.records import append_record, parse_records
from delegate.research.execution.cache import CachedStep

FIXTURES = Path(__file__).parents[3] / "fixtures"


def records_in(path):
    return list(parse_records(path.read_bytes(), str(path)))


def test_new_records_continue_a_chain_of_the_first_format(tmp_path):
    path = tmp_path / "records.jsonl"
    path.write_bytes((FIXTURES / "study/records.jsonl").read_bytes())
    old, new = records_in(path), records_in(FIXTURES / "study/records-2.jsonl")[0]
    append_record(path, new)
    *same, last = records_in(path)
    assert same == old and (old[0].format, last.format) == (1, 2)
    assert last.steps["net"].settings["batch_size"] == 512


@pytest.mark.parametrize(("name", "version"), [("done.json", 1), ("done-2.json", 2)])
def test_a_stored_step_opens(name, version):
    entry = CachedStep.model_validate_json((FIXTURES / "step" / name).read_bytes())
    assert entry.format == version and entry.done.seconds > 0
