import shutil
from pathlib import Path

import pytest

from delegate.harness.config import Config
from delegate.harness.state import transcript
from delegate.harness.state.journal import Journal
from delegate.runtime.errors import FormatError

from project import amend

SAMPLE = Path(__file__).parents[3] / "fixtures" / "journal" / "1"


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(SAMPLE, tmp_path / "run"))


def test_the_stored_sample_opens(folder):
    journal = Journal(folder)

    assert (journal.run.outcome, journal.run.spending.resumes) == ("landed", 1)
    phases = [run.phase for run in journal.history() if not run.outcome]
    assert phases == ["creating", "preparing", "working", "checking", "landing", "clearing"]
    assert "agent" in {entry.kind for entry in transcript.entries(folder, lambda: False)}
    assert Config.model_validate_json((folder / "config.json").read_text()).checks


def test_a_run_of_the_first_format_says_how_loosely_it_was_confined(folder):
    assert "An earlier release began" in Journal(folder).run.remarks.confinement[0]


def test_the_sample_of_the_second_format_opens():
    run = Journal(SAMPLE.with_name("2")).run

    assert (run.outcome, run.measurement.figures.verdict) == ("landed", "clears")
    assert "confined by bubblewrap" in run.remarks.confinement[0]


def test_a_write_cut_short_anywhere_leaves_the_state_before_it(folder):
    before = (folder / "journal.jsonl").read_bytes()
    amend(Journal(folder), conversation={"prompt": "x" * 50_000}, spending={"resumes": 2})
    whole = (folder / "journal.jsonl").read_bytes()

    for end in [*range(len(before), len(whole), 4999), len(whole) - 1]:
        (folder / "journal.jsonl").write_bytes(whole[:end])
        journal = Journal(folder)
        assert journal.run.spending.resumes == 1
        amend(journal, spending={"resumes": 3})
        assert (Journal(folder).run.spending.resumes, len(list(journal.history()))) == (3, 7)


@pytest.mark.parametrize(("line", "message"), [('{"format": 99}', "format 99"), ("[", "damaged")])
def test_a_newer_or_damaged_journal_is_refused_by_name(folder, line, message):
    (folder / "journal.jsonl").write_text(line + "\n")

    with pytest.raises(FormatError, match=rf"journal\.jsonl.*{message}"):
        Journal(folder)


def test_a_damaged_line_of_the_transcript_costs_only_itself(folder):
    before = list(transcript.entries(folder, lambda: False))
    with (folder / transcript.FILE).open("ab") as file:
        file.write(b'{"at": 1, "ki\0\0\0\0"}\n')
    last = transcript.append(folder, "agent", "Still here.")
    assert list(transcript.entries(folder, lambda: False)) == [*before, last]
