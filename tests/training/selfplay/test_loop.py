import json
import shutil
from pathlib import Path

import pytest

from delegate.runtime.errors import BusyError, FormatError, InputError, SetupError, TrainingError
from delegate.runtime.store import Store
from training.arena.audit import recompute
from training.data.dataset import Dataset
from training.networks.runs import open_checkpoint, saved_steps
from training.players import PlayerSettings, resolve
from training.selfplay.ledger import PLAN, SelfplayFolder
from training.stockfish import find_stockfish
from training.trainer.settings import TrainSettings
from training.trainer.train import train

FIXTURE = Path(__file__).parents[2] / "fixtures/selfplay/v1"


def test_only_a_promoted_candidate_plays_and_is_trained_further(run, first, verdicts):
    verdicts(False, True, False)
    outcome = run(rounds=3)
    start, winner = open_checkpoint(first).digest, outcome.rounds[1].candidate
    assert [round.champion for round in outcome.rounds] == [0, 0, 2]
    for number, champion in enumerate([start, start, winner], 1):
        place = f"out/rounds/000{number}"
        assert Dataset(f"{place}/games").manifest.parts[0].origin.recipe["weights"] == champion
        assert open_checkpoint(f"{place}/candidate").training["first_weights"] == champion
        assert champion[:16] in outcome.rounds[number - 1].gate.b.setup
    assert (outcome.champion, outcome.promotions, saved_steps(Store("out"))) == (2, 1, [0, 2])
    assert resolve("out", PlayerSettings()).digest == outcome.digest == winner != start


def test_a_resnet_is_served_too(run, network, verdicts):
    verdicts(True)
    outcome = run(start=network("resnet-1x8"), rounds=1, sims=4, max_plies=6)
    assert (outcome.network, outcome.digest) == ("resnet-1x8", outcome.rounds[0].candidate)


def test_so_is_a_module_of_ones_own(run, network, verdicts):
    verdicts(True)
    example = Path(__file__).parents[3] / "examples/transformer.py"
    outcome = run(start=network(f"{example}:Net"), rounds=1, games=2, sims=4, max_plies=6)
    assert resolve("out", PlayerSettings()).digest == outcome.rounds[0].candidate


def test_more_rounds_go_on_and_fewer_change_nothing(run):
    run(rounds=1)
    longer = run(rounds=2, threads=2)
    assert longer.rounds == run("at-once").rounds
    assert run(rounds=1) == longer


def test_every_champion_is_rated_once_and_on_one_scale(run, verdicts):
    verdicts(True, False)
    assert run().ratings == []
    rated = run(rating_games=2, anchor=1500).ratings
    assert [each.champion for each in rated] == [0, 1]
    assert rated[1].rating == recompute(Path("out/rounds/0001/rating/games.pgn"))
    assert run(rating_games=4, anchor=1500).ratings == rated
    with pytest.raises(InputError, match="does not compare"):
        run(rating_games=2, anchor=1600)


def test_ratings_against_another_build_of_stockfish_are_not_mixed(run, tmp_path):
    run(rounds=1, rating_games=2, anchor=1500)
    rebuilt = tmp_path / "stockfish"
    shutil.copy(find_stockfish(None).path, rebuilt)
    with rebuilt.open("ab") as program:
        program.write(b"rebuilt")
    with pytest.raises(InputError, match="another build"):
        run(rounds=2, rating_games=2, anchor=1500, stockfish=str(rebuilt))


def test_a_candidate_keeps_the_units_of_the_first_champion(run, teacher):
    recipe = TrainSettings(network="sparse-32", epochs=1, value_scale=2, temperature=0.3)
    train(str(teacher.store), "run", recipe)
    run(start="run", rounds=1, train=["batch-size=64"])
    learnt = open_checkpoint("out/rounds/0001/candidate").training["recipe"]
    assert (learnt["value_scale"], learnt["temperature"], learnt["batch_size"]) == (2, 0.3, 64)
    assert Dataset("out/rounds/0001/games").manifest.parts[0].origin.recipe["value_scale"] == 2
    with pytest.raises(InputError, match="holds a run or a dataset"):
        run("run", start="run")


def test_other_settings_or_another_start_are_refused(run, network, teacher):
    run(rounds=1)
    for changes, message in [
        ({"elo1": 10}, "elo1: was 30.0, now 10.0"),
        ({"train": ["batch_size=8"]}, "train batch_size: was None, now 8"),
        ({"teacher": str(teacher.store)}, "teacher: was None"),
        ({"start": network(seed=1)}, "start: was"),
    ]:
        with pytest.raises(InputError, match=message):
            run(**changes)
    with Store("out").locked(), pytest.raises(BusyError):
        run()


def test_the_cure_for_a_divergence_is_one_that_works(run, monkeypatch):
    with pytest.raises(TrainingError, match="again with a lower --lr"):
        run(rounds=1, lr=1e30)
    run(rounds=1, lr=1e-3, gate_games=2)
    assert SelfplayFolder(Store("out")).plan().terms["train lr"] == 1e-3
    monkeypatch.setattr("training.trainer.decisions.learning_rate", lambda *_: 1e30)
    with pytest.raises(TrainingError, match=r"candidate 2 diverged.*selfplay out --out NEW"):
        run(rounds=2, lr=1e-3, gate_games=2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": "material"}, "no weights to train"),
        ({"start": "stockfish:1500"}, "outside engine"),
        ({"teacher": "nowhere"}, "not a dataset"),
        ({"book": "nowhere.epd"}, "nowhere.epd"),
        ({"rating_games": 2, "anchor": 100}, "100"),
        ({"rating_games": 2, "stockfish": "/nowhere"}, "/nowhere"),
        ({"device": "cuda:99"}, "cuda:99"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(run, changes, message):
    with pytest.raises((InputError, SetupError), match=message):
        run(**changes)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train": ["batchsize=8"]}, "did you mean `batch_size`"),
        ({"train": ["seed=1"]}, "for self-play to set"),
        ({"train": ["blend=0.5"]}, "no effect alone"),
        ({"train": ["fast"]}, "KEY=VALUE"),
        ({"elo0": 30}, "must be below"),
        ({"teacher_share": 0.9}, "without a teacher"),
        ({"noise": 0, "temperature": 0, "opening_plies": 0}, "Every game would be the same"),
    ],
)
def test_settings_that_make_no_sense_are_refused(tiny, changes, message):
    with pytest.raises(ValueError, match=message):
        tiny(**changes)


def test_a_lost_record_is_made_again_from_the_games(run):
    outcome = run(rounds=1)
    Path("out", PLAN).unlink(), Path("out/rounds/0001/round.json").unlink()
    assert run(rounds=1) == outcome


def test_the_first_format_is_read_and_a_newer_one_refused():
    ledger = SelfplayFolder(Store(shutil.copytree(FIXTURE, "old")))
    assert (ledger.round(1).promoted, ledger.round(1).gate.games) == (False, 4)
    assert (ledger.rated(0).rating.games, ledger.plan().terms["games"]) == (2, 6)
    path = Path("old/rounds/0001/round.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    with pytest.raises(FormatError, match="is of format 2"):
        ledger.round(1)


def test_a_folder_goes_on_with_the_search_that_it_began_with(run):
    run(rounds=1, cpuct=0.5, burst=0, transpositions=False)
    path = Path("out/selfplay.json")
    plan = json.loads(path.read_text())
    for newer in ("code", "burst", "transpositions"):
        del plan["terms"][newer]
    path.write_text(json.dumps(plan))

    run(rounds=2)
    first, second = (Dataset(f"out/rounds/000{n}/games").manifest.parts[0].origin for n in (1, 2))
    assert first.recipe["cpuct"] == second.recipe["cpuct"] == 0.5
    assert not {"burst", "transpositions"} & second.recipe.keys()
    with pytest.raises(InputError, match=r"cpuct: was 0\.5, now 0\.6"):
        run(rounds=3, cpuct=0.6)
