"""What the dashboard reads of runs, and what it leaves alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delegate.dashboard import actions
from delegate.dashboard.lines import Span, fitted, strip_of, wrapped
from delegate.dashboard.runs import Runs
from delegate.harness.diffs import MAX_FILE_BYTES, diff_of
from delegate.harness.orders import interventions
from delegate.harness.state import transcript
from delegate.harness.state.repository import Repository
from delegate.runtime.errors import GitError

from project import amend


def diff(project):
    return "\n".join(diff_of(project.repository, project.run_of()))


def test_a_live_diff_has_commits_edits_and_new_files_and_writes_nothing(project):
    project.work(
        "echo committed > a.txt && git commit -qam work && rm b.txt && echo new > 'é x.txt' && "
        "touch briefs/job.md && mkdir __pycache__ && "
        "printf '..\\r\\ncached' > __pycache__/x.pyc && "
        f"ln -s a.txt link && yes | head -c {MAX_FILE_BYTES + 1} > weights"
    )
    files = [path for path in project.repository.git_folder.rglob("*") if path.is_file()]
    before = {path: path.read_bytes() for path in files}
    shown = diff(project)
    for part in ("+committed", "-two", "b/é x.txt", "+new", "120000", "1.0 MB, not shown"):
        assert part in shown
    for part in ("cached", "SUMMARY.md", "job.md"):
        assert part not in shown
    files = [path for path in project.repository.git_folder.rglob("*") if path.is_file()]
    assert {path: path.read_bytes() for path in files} == before


def test_a_landed_diff_is_the_runs_own(project):
    project.work()
    project.commit({"b.txt": "by the user\n"})
    project.land()
    assert "+new" in diff(project)
    assert "by the user" not in diff(project)


def test_a_discarded_diff_comes_from_the_backup(project):
    project.work()
    interventions.discard(project.repository, "job", project.view)
    assert "+new" in diff(project)


def test_a_worktree_without_its_link_is_not_taken_for_the_users_checkout(project):
    project.work("rm .git")
    with pytest.raises(GitError, match="lost its link"):
        diff(project)


def test_an_ended_run_is_read_again_only_when_it_changes(project, monkeypatch):
    job, runs, reads = project.prepare().log, Runs(project.repository), []
    amend(job.journal, status={"outcome": "blocked", "reason": "Which one?"})
    latest = Repository.latest
    monkeypatch.setattr(Repository, "latest", lambda *given: reads.append(1) or latest(*given))
    assert runs.listing() == runs.listing()
    assert len(reads) == 1
    amend(job.journal, status={"outcome": "ready", "reason": ""})
    assert runs.listing().rows[0].cells[1].text == "ready"


def test_the_last_action_is_found_behind_the_longest_output_and_a_torn_line(tmp_path):
    with (tmp_path / transcript.FILE).open("w") as file:
        file.truncate(10**9)  # Sparse: a reader of all of it would be noticed.
    transcript.append(tmp_path, "agent", "earlier")
    with (tmp_path / transcript.FILE).open("a") as file:
        file.write('{"at": 1, "ki')
    transcript.append(tmp_path, "tool", "bash make")
    transcript.append(tmp_path, "output", "🙂" * transcript.MAX_ENTRY_CHARACTERS)
    with (tmp_path / transcript.FILE).open("a") as file:
        file.write('{"at": 2, "kind": "agent", "text": "unfinished"}')
    assert actions.last_action(tmp_path).text == "bash make"


@given(st.text("ab 語\n\t[]", max_size=200), st.integers(12, 40))
def test_folding_loses_nothing_and_never_overflows(text, width):
    strips = wrapped((Span("> "), Span(text)), width)
    assert all(strip.cell_length <= width for strip in strips)
    assert all(strip.text.startswith("  ") for strip in strips[1:])
    assert "".join("".join(strip.text[2:] for strip in strips).split()) == "".join(text.split())
    assert strip_of((fitted(Span(text), width),)).cell_length == width
