import gzip

from delegate.research.actions.run import run_study
from delegate.research.checkout import Checkout
from delegate.runtime.git import Git
from training.data.synthetic import synthesize
from training.networks.untrained import untrained

FILES = {
    "program/theories/own.md": "---\ntitle: Self-play helps\npredictions:\n  P1: It does.\n---\n",
    "studies/s/study.toml": """title = "A champion against its start"
theory = "own"
seeds = [1]
unit = "games"

[steps.champion]
kind = "selfplay"
player = "first.safetensors"
teacher = "teacher"
rounds = 1
games = 4
sims = 8
max_plies = 20
gate_games = 2
threads = 1

[steps.duel]
kind = "match"
player = "champion"
opponent = "first.safetensors"
sims = 8
pairs = 2
max_plies = 20
threads = 1

[[tests]]
prediction = "P1"
metric = "duel.elo"
above = 0
""",
}


def test_a_later_step_plays_the_champion(tmp_path, monkeypatch):
    monkeypatch.setattr("training.selfplay.loop.promotes", lambda _: True)
    monkeypatch.setattr("training.trainer.reports.write_plot", lambda *_: None)
    for path, text in FILES.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    first = untrained("sparse-32", 0)
    (tmp_path / "first.safetensors").write_bytes(first.to_bytes())
    synthesize(str(tmp_path / "teacher"), 200)
    Git(tmp_path)("init", "--quiet")

    (record,) = run_study(Checkout.around(tmp_path), "s").records
    step = record.steps["champion"]
    assert (step.metrics["promotions"], step.metrics["games"]) == (1, 4)
    (games,) = (tmp_path / "studies/s/games").iterdir()
    text, champion = gzip.decompress(games.read_bytes()).decode(), step.artifacts["weights"]
    assert champion != first.digest
    assert f'[SetupA "sparse-32 sha256={champion[:16]}' in text
