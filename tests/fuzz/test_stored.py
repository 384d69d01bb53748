"""The files that delegate writes, after a disk, a merge or an editor has been at them."""

import pytest

from delegate.cli import reports
from delegate.cloud.job_history import JobHistory
from delegate.cloud.rules import refusal
from delegate.cloud.sky import QueuedJob
from delegate.cloud.status import judge
from delegate.dashboard.curves import of_history
from delegate.harness.state import overview, transcript
from delegate.harness.state.journal import Journal
from delegate.harness.state.repository import Repository
from delegate.research.design.registration import parse_registration
from delegate.research.evidence.records import parse_records
from delegate.runtime.output import show_json
from delegate.runtime.store import Store
from delegate.runtime.store.leases import claim
from training.arena.audit import recompute
from training.arena.autoeval.ledger import RatingLedger, held
from training.data.dataset import Dataset
from training.data.info import info
from training.networks.runs import open_checkpoint
from training.selfplay import ledger as selfplay
from training.selfplay.text import history_text

from project import Project


def test_a_journal(fuzz_file, stored, tmp_path, capsys):
    repository = Repository.around(Project(tmp_path / "repository").root)
    folder = stored("journal/1")
    path = folder / "journal.jsonl"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[-2:]))

    def read():
        journal = Journal(folder)
        run = overview.describe(repository, journal)
        show_json([run, reports.account(run), reports.runs_table([run])])
        list(journal.history())
        capsys.readouterr()

    fuzz_file(path, read, 200)


def test_a_transcript(fuzz_file, stored):
    def read():
        return [reports.line_of(entry) for entry in transcript.entries(folder, lambda: False)]

    folder = stored("journal/1")
    fuzz_file(folder / "transcript.jsonl", read, 200)


@pytest.mark.parametrize("name", ["manifest.json", "shards/*"])
def test_a_dataset_gives_its_own_positions_or_none(fuzz_file, stored, name, capsys):
    def scores():
        positions, _ = Dataset(str(folder)).split(0)
        return positions.batch("sparse", seed=0, epoch=0, start=0, size=99)["scores"].tolist()

    def read():
        assert scores() == sound
        show_json(info(str(folder)))
        capsys.readouterr()

    folder = stored("dataset/v1")
    sound = scores()
    fuzz_file(next(folder.glob(name)), read, 150)


def test_a_checkpoint_gives_its_own_weights_or_none(fuzz_file, stored):
    def read():
        assert open_checkpoint(str(path)).digest == sound

    path = next(stored("run/v1").glob("checkpoints/*"))
    sound = open_checkpoint(str(path)).digest
    fuzz_file(path, read, 150)


def test_a_history(fuzz, stored):
    fuzz((stored("run/v1") / "train_history.json").read_bytes(), of_history, 200)


def test_a_registration_is_as_it_was_written_or_refused(fuzz, stored):
    def read(data):
        assert parse_registration(data, "it") == parse_registration(sample, "it")

    sample = (stored("study") / "registration.json").read_bytes()
    fuzz(sample, read, 200)


def test_records_are_as_they_were_written_or_refused(fuzz, stored):
    def read(data):
        records = list(parse_records(data, "it"))
        assert records == sound[: len(records)]

    sample = (stored("study") / "records.jsonl").read_bytes()
    sound = list(parse_records(sample, "it"))
    fuzz(sample, read, 200)


@pytest.mark.parametrize("name", ["match.pgn", "rating.pgn"])
def test_saved_games(fuzz_file, stored, name):
    path = stored("games") / name
    fuzz_file(path, lambda: recompute(path), 60)


@pytest.mark.parametrize("name", ["plan.json", "results/first/*"])
def test_the_ratings_of_a_run(fuzz_file, stored, name):
    run = stored("autoeval")

    def read():
        held(Store(run), ["step-000000001"])
        RatingLedger(Store(run)).in_order("first")

    fuzz_file(next(run.glob(f"autoeval/{name}")), read, 100)


def test_a_lease(fuzz_file, stored):
    def read():
        claim(Store(folder), "job", 60)
        (folder / "job/000000002.json").unlink(missing_ok=True)

    folder = stored("lease")
    fuzz_file(folder / "job/000000001.json", read, 60)


@pytest.mark.parametrize("name", ["selfplay.json", "rounds/*/round.json", "rounds/*/rating.json"])
def test_a_selfplay_folder(fuzz_file, stored, name):
    def read():
        ledger = selfplay.SelfplayFolder(Store(folder))
        return ledger.plan(), history_text([ledger.round(1)], [ledger.rated(0)])

    folder = stored("selfplay/v1")
    fuzz_file(next(folder.glob(name)), read, 50)


@pytest.mark.parametrize("name", ["launches/*", "starts/000002.json"])
def test_a_cloud_jobs_history(fuzz_file, stored, tmp_path, name):
    def read():
        [job], starts = history.launches(), history.starts()
        judge(job, starts[1], QueuedJob(1, job.name, "RECOVERING", ""), asked=True)
        refusal(job, 1, starts, starts[1].mark)

    folder, history = stored("cloud") / "sample", JobHistory(str(tmp_path), "sample")
    fuzz_file(next(folder.glob(name)), read, 100)
