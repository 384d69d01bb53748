"""No figure comes from games that the network has learnt from."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import chess
import numpy as np
import pytest

from delegate.runtime.errors import InputError
from delegate.runtime.hashing import seed_from
from training.data.dataset import Dataset
from training.data.label import LabelSettings, label
from training.data.merge import merge
from training.data.npz import ImportSettings, import_arrays
from training.data.synthetic import synthesize
from training.networks.runs import checkpoint_key, open_checkpoint
from training.networks.untrained import untrained
from training.selfplay.window import sample
from training.trainer.assess import assess
from training.trainer.holdout import from_training_data, history_of, inherited
from training.trainer.settings import TrainSettings

PLIES = 100


@pytest.fixture(scope="module")
def games(oracle):
    """Each as its rows: planes, move, result and FEN."""
    chance, games = random.Random(0), []
    for _ in range(30):
        board, rows = chess.Board(), []
        while board.ply() < PLIES and (legal := list(board.legal_moves)):
            move = chance.choice(legal)
            rows.append((oracle.planes(board), oracle.index(move), 0, board.fen()))
            board.push(move)
        games.append(rows)
    return games


@pytest.fixture
def imported(tmp_path):
    def make(name, *games, shuffled_in=None):
        rows = [row for game in games for row in game]
        if shuffled_in:
            chunks = [rows[n : n + shuffled_in] for n in range(0, len(rows), shuffled_in)]
            rows = [row for chunk in random.Random(1).sample(chunks, len(chunks)) for row in chunk]
        states, moves, zs, _ = map(np.array, zip(*rows, strict=True))
        np.savez(tmp_path / f"{name}.npz", states=states, moves=moves, zs=zs)
        import_arrays([tmp_path / f"{name}.npz"], str(tmp_path / name), ImportSettings())
        return str(tmp_path / name)

    return make


@pytest.fixture
def made(tmp_path):
    def make(name, positions=1000, seed=0):
        return str(synthesize(str(tmp_path / name), positions, seed).store)

    return make


def loss(player, data, **settings):
    return assess(str(player), data, TrainSettings(**settings))


def held(run):
    return sum(size for *_, size in open_checkpoint(str(run)).training["holdout"]["spans"])


def as_released(run):
    """Its newest checkpoint, with no more than a run of version 1 recorded."""
    checkpoint = open_checkpoint(str(run))
    training = {key: checkpoint.training[key] for key in ("recipe", "first_weights", "state")}
    data = checkpoint.training["data"]
    training["data"] = {key: data[key] for key in ("location", "positions", "fingerprint")}
    old = replace(checkpoint, training=training | {"windowed": True}, answers={})
    (run / checkpoint_key(old.step)).write_bytes(old.to_bytes())


def test_a_loss_is_refused_on_games_of_the_same_seed_even_without_the_data(start, run, made):
    learnt, same_seed, fresh = made("learnt", 2000), made("same"), made("fresh", seed=1)
    start(data=learnt, epochs=1)
    with pytest.raises(InputError, match="learns from the same games"):
        loss(run, same_seed)
    shutil.rmtree(learnt)
    with pytest.raises(InputError, match="which is not there"):
        loss(run, same_seed)
    assert 0 < loss(run, fresh)["top1_acc"] < 1


def test_what_the_first_weights_learnt_counts_too(start, run, made, tmp_path):
    first, second = made("first"), made("second", seed=1)
    start(tmp_path / "parent", first, epochs=1)
    start(data=second, init_from=str(tmp_path / "parent"), epochs=1)
    with pytest.raises(InputError, match="was trained on"):
        loss(run, first)


def test_a_warm_start_validates_only_on_what_its_parent_held_out(start, run, tmp_path):
    for share in (0, 0.2):
        start(tmp_path / f"{share}", validation_share=share, epochs=1)
    start(init_from=str(tmp_path / "0.2"), validation_share=0.5, epochs=1)
    assert held(run) == held(tmp_path / "0.2") > 0
    spoilt = start(tmp_path / "spoilt", init_from=str(tmp_path / "0"), epochs=1)
    assert spoilt.last_epoch.val_loss is None
    assert "learns from the same games" in spoilt.validation_withheld


@pytest.mark.parametrize("rows_together", [1, 20])
def test_shuffled_rows_give_no_validation_and_are_all_learnt(rows_together, start, imported, games):
    data = imported("shuffled", *games, shuffled_in=rows_together)
    trained = start(data=data, epochs=1)
    assert trained.last_epoch.val_loss is None
    assert trained.last_epoch.positions == Dataset(data).positions
    assert "--validation" in trained.validation_withheld


def test_imported_games_in_their_order_are_all_validated_on(start, run, imported, games):
    data = imported("whole", *games)
    assert start(data=data, epochs=1).last_epoch.val_loss
    assert held(run) == len(Dataset(data).split(0.2)[1])


def test_the_lines_of_an_epd_file_give_no_validation(games, tmp_path):
    (source := tmp_path / "a.epd").write_text("\n".join(row[3] for row in games[0]))
    dataset = label(str(tmp_path / "epd"), LabelSettings(source=source, depth=1, workers=1))
    assert "rows are unknown" in from_training_data(dataset, 0.2, []).withheld


def test_a_game_that_came_twice_under_two_ids_does_not_judge_itself(imported, games, tmp_path):
    shortened = imported("shortened", *(game[:-1] for game in games[:15]))
    dataset = merge([imported("whole", *games), shortened], str(tmp_path / "merged"))
    holdout = from_training_data(dataset, 0.3, [])

    def middlegames(spans):
        batch = dataset.select(spans).batch("planes", seed=0, epoch=0, start=0, size=10**6)
        return {bytes(planes) for planes in batch["planes"] if planes[:12].sum() < 30}

    learnt, by_id = map(middlegames, dataset.sides(holdout.below))
    assert learnt & by_id
    assert middlegames(holdout.spans).isdisjoint(learnt)
    assert len(middlegames(holdout.spans)) > 0.95 * len(by_id - learnt)


def test_a_separate_set_is_validated_on_less_what_is_learnt(start, run, imported, games):
    learnt = imported("learnt", *games[:20], shuffled_in=1)
    separate = imported("separate", *games[18:])
    trained = start(data=learnt, validation=separate, epochs=1)
    assert trained.last_epoch.positions == Dataset(learnt).positions
    assert held(run) == sum(map(len, games[20:]))
    honest = loss(run, imported("unseen", *games[20:]))
    assert trained.last_epoch.val_policy_loss == pytest.approx(honest["policy_loss"], rel=1e-4)
    with pytest.raises(InputError, match="the validation set: was"):
        start(data=learnt, validation=imported("other", *games[25:]), epochs=1)


def test_other_rows_of_the_learnt_games_are_no_separate_set(start, run, imported, games):
    learnt = imported("even", *(game[::2] for game in games[:20]))
    with pytest.raises(InputError, match="is not held out"):
        start(data=learnt, validation=imported("odd", *(game[1::2] for game in games[:20])))
    apart = imported("apart", *(game[1::2] for game in games[20:]))
    assert start(data=learnt, validation=apart, epochs=1).last_epoch.val_loss


def test_a_teachers_sample_is_known_by_its_seed_once_deleted(start, run, made, tmp_path):
    teacher = made("teacher")
    (drawn,) = sample(Dataset(teacher), 500, 7, str(tmp_path / "sample"))
    start(data=str(drawn.store), epochs=1)
    shutil.rmtree(tmp_path / "sample")
    with pytest.raises(InputError, match="was trained on"):
        loss(run, teacher)
    assert loss(run, made("fresh", seed=1))


def test_a_released_checkpoint_is_judged_by_its_dataset_or_not_at_all(start, run, made):
    learnt, fresh = made("learnt", 2000), made("fresh", seed=1)
    start(data=learnt, epochs=1)
    as_released(run)
    assert loss(run, fresh)
    with pytest.raises(InputError, match="learns from the same games"):
        loss(run, made("same"))
    shutil.rmtree(learnt)
    with pytest.raises(InputError, match="which is not there"):
        loss(run, fresh)


def test_a_released_run_on_shuffled_rows_loses_its_false_figures(
    start, run, imported, games, monkeypatch
):
    data = imported("shuffled", *games, shuffled_in=1)
    with monkeypatch.context() as patch:
        patch.setattr("training.trainer.holdout.is_seeded", lambda _: True)
        patch.setattr("training.data.seen.is_seeded", lambda _: True)
        assert start(data=data, epochs=1).last_epoch.val_loss
    as_released(run)
    assert start(data=data, epochs=1).last_epoch.val_loss is None


def test_both_families_choose_among_the_legal_moves_alone(made, tmp_path):
    data, losses = made("data", 3000), []
    for network in ("sparse-8", "resnet-1x2"):
        start = untrained(network)
        blank = replace(start, weights={name: 0 * x for name, x in start.weights.items()})
        (path := tmp_path / f"{network}.safetensors").write_bytes(blank.to_bytes())
        losses.append(loss(path, data)["policy_loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-5)


def test_the_shipped_network_knows_the_seed_of_its_games():
    record = json.loads((Path(__file__).parents[3] / "studies/twin-hour/records.jsonl").read_text())
    (seen,) = history_of(open_checkpoint("default"), [])
    assert seen.sources == [f"label {seed_from(record['seed'], 'data')}"]


def test_a_run_that_began_from_an_earlier_default_knows_that_ones_seed():
    record = json.loads((Path(__file__).parents[3] / "studies/one-hour/records.jsonl").read_text())
    first = record["steps"]["net"]["artifacts"]["weights"]
    run = open_checkpoint(str(Path(__file__).parents[2] / "fixtures/checkpoint/v2.safetensors"))
    began = replace(run, training={"recipe": {"init_from": "default"}, "first_weights": first})
    (seen,) = inherited(began, [])
    assert seen.sources == [f"label {seed_from(record['seed'], 'data')}"]
