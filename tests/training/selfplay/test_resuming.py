import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from delegate.runtime.store import Store
from training.data.dataset import Dataset
from training.networks.runs import open_checkpoint

KILLS = Path(__file__).with_name("kills.py")
PHASES = {
    "the start": "out/checkpoints/step-000000000",
    "games": "0001/games/manifest.json #4",
    "the sample": "0001/teacher/0/manifest.json #3",
    "the window": "0001/window/manifest.json",
    "training": "0001/candidate/train_history.json #2",
    "the gate": "gate game #3",
    "the promotion": "out/checkpoints/step-000000001.safetensors",
    "the record": "0001/round.json",
    "the rating": "rating game #2",
    "the next round": "0002/games/manifest.json #3",
}
SMALL = {"games": 4, "max_plies": 20, "epochs": 2, "teacher_share": 0.7}


@pytest.fixture
def killed(first, teacher, tiny, run, verdicts):
    """Gives where it was killed, once it is seen to end as a run that never was."""

    def killed(out, pattern, **changes):
        given = SMALL | {"teacher": str(teacher.store), "anchor": 1350} | changes
        values = tiny(**given).model_dump(exclude_unset=True)
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in values.items()]
        command = [sys.executable, KILLS, pattern, "selfplay", first, "--out", out, "--json"]
        done = subprocess.run([*command, *flags], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

        verdicts(True, True)
        found, whole = json.loads(done.stdout), run("whole", **given | {"rating_games": 0})
        assert all(round["gate"].pop("withheld") is None for round in found["rounds"])
        assert found["rounds"] == whole.model_dump(mode="json")["rounds"]
        assert open_checkpoint(out).digest == whole.digest
        last = f"rounds/000{len(whole.rounds)}/window"
        assert Dataset(f"{out}/{last}").fingerprint == Dataset(f"whole/{last}").fingerprint
        return found, re.findall("killed before (.*)", done.stderr)

    return killed


def test_a_kill_in_each_phase_changes_nothing(killed):
    found, deaths = killed("out", "|".join(PHASES.values()), rating_games=2)
    for phase, point in PHASES.items():
        assert any(point in death for death in deaths), phase
    assert [(r["champion"], r["rating"]["games"]) for r in found["ratings"]] == [
        (champion, 2) for champion in (0, 1, 2)
    ]


def test_it_runs_and_resumes_on_s3(killed, s3, monkeypatch):
    monkeypatch.setenv("DELEGATE_LEASE_SECONDS", "1")
    out = f"{s3.url}/selfplay"
    _, deaths = killed(out, PHASES["the gate"], rounds=1)
    assert len(deaths) == 1
    assert Store(out).read("rounds/0001/gate/games.pgn").count(b"[Round ") == 4


@pytest.mark.soak
def test_a_kill_before_any_write_changes_nothing(killed):
    _, deaths = killed("out", "", rating_games=2)
    assert len(deaths) > 50
