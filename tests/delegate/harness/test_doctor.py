import shutil
from collections import namedtuple

import pytest

from delegate.harness.doctor import examine
from training.arena.play.entrants import stockfish_at

THEORY = "---\ntitle: It learns\npredictions: {P1: It wins.}\n---\n"
STUDY = """title = "A match"
theory = "learning"
seeds = [1, 2, 3]
steps.duel = {{kind = "match", player = "material", {}}}
tests = [{{prediction = "P1", metric = "duel.elo", above = 0}}]
"""


def failures(project):
    return {found.name: found.detail for found in examine(project.root) if not found.ok}


def add_study(project, settings):
    study = STUDY.format(settings)
    project.write({"program/theories/learning.md": THEORY, "studies/duel/study.toml": study})


def hiding(program, which=shutil.which):
    return lambda name, **more: None if name == program else which(name, **more)


@pytest.fixture
def no_stockfish(monkeypatch):
    stockfish_at.cache_clear()
    monkeypatch.delenv("DELEGATE_STOCKFISH", raising=False)
    monkeypatch.setattr(shutil, "which", hiding("stockfish"))


def test_a_sound_machine_passes_and_stockfish_gives_its_range(project):
    add_study(project, 'opponent = "stockfish:1500"')

    found = {each.name: each for each in examine(project.root)}

    assert [each for each in found.values() if not each.ok] == []
    assert "UCI_Elo from 13" in found["Stockfish"].detail
    assert found["study duel"].detail == "can run here"


def test_stockfish_is_missed_only_by_a_study_that_is_yet_to_run(project, no_stockfish):
    assert failures(project) == {}

    add_study(project, 'opponent = "stockfish:1500"')
    assert "apt install stockfish" in failures(project)["study duel"]

    project.write({"studies/duel/records.jsonl": ""})
    assert failures(project) == {}


def test_a_stockfish_that_is_named_must_run(project, monkeypatch):
    monkeypatch.setenv("DELEGATE_STOCKFISH", "/no/such/program")

    assert list(failures(project)) == ["Stockfish"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ('opponent = "stockfish:1000"', "takes UCI_Elo from"),
        ('opponent = "material", a.sims = 9, device = "cuda:99"', "cuda:99 was asked for"),
    ],
)
def test_a_study_that_this_machine_cannot_run_is_named(project, settings, message):
    add_study(project, settings)

    assert message in failures(project)["study duel"]


def test_skypilot_is_missed_only_where_a_cloud_is_set_up(project, monkeypatch):
    monkeypatch.setattr(shutil, "which", hiding("sky"))
    assert failures(project) == {}

    project.write({"delegate.toml": "[cloud]\nhours = 1"})
    assert list(failures(project)) == ["SkyPilot"]


def test_a_stale_build_is_named(project, monkeypatch):
    monkeypatch.setattr("engine.build.SOURCES", "of others")

    assert "stale" in failures(project)["engine"]


def test_a_full_disk_is_named(project, monkeypatch):
    usage = namedtuple("Usage", "free")(5_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    assert "Only 5.0 MB is free" in failures(project)["disk"]


def test_a_store_that_cannot_be_written_is_named(project):
    project.write({"delegate.toml": 'store = "a.txt/store"'})

    assert "a.txt" in failures(project)["store"]


def test_outside_a_repository_the_machine_is_still_checked(tmp_path):
    found = {each.name: each for each in examine(tmp_path)}

    assert all(each.ok for each in found.values())
    assert (found["git"].status, found["repository"].status) == ("ok", "none")
