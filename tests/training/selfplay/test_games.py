import pickle
from functools import partial

import numpy as np
import pytest
import torch

from engine._native.arena import Labeller
from engine.rules import Game
from training.arena.play.entrants import Entrant
from training.arena.play.local import LocalRunner
from training.cluster import chess_pool
from training.data.dataset import Dataset
from training.data.info import info
from training.data.manifest import Origin
from training.data.writer import Writer, writing
from training.players import PlayerSettings, resolve_own
from training.selfplay.games import Series, play_games
from training.trainer.losses import policy_targets, value_targets
from training.trainer.settings import TrainSettings, complete_recipe

HANGING_QUEEN = "rnb1kbnr/pppp1ppp/8/4p1q1/4P3/5N2/PPPP1PPP/RNBQKB1R w KQkq - 2 3"
MATE_IN_ONE = "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"


@pytest.fixture
def play(first, tiny):
    def play(out="games", player=first, seed=1, cluster=None, **changes):
        settings = tiny(**changes)
        champion = resolve_own(player, settings.searching)
        return play_games(out, champion, Series(settings, seed, 3.0), cluster)

    return play


def first_label(fen, player, value_scale):
    side = Entrant("", "", Labeller(player, 8, 100 * value_scale))
    (played,) = LocalRunner(1, 1, 1).play(side, side, [(Game(fen), True, 0)])
    with writing("one", Origin(kind="selfplay", lines=8, recipe={})) as writer:
        writer.add(played.records(1, 8), 1)
    positions, _ = Dataset("one").split(0)
    batch = positions.batch("planes", seed=0, epoch=0, start=0, size=1)
    return torch.from_numpy(batch["scores"]), torch.from_numpy(batch["results"])


@pytest.mark.parametrize("value_scale", [1.5, 3.0])
def test_the_trainers_targets_are_the_values_that_the_search_found(teacher, value_scale):
    player = resolve_own("material", PlayerSettings(sims=400, cpuct=8)).native
    search = player.search()
    search.begin(Game(HANGING_QUEEN))
    player.searcher().run([search])
    found = search.lines(8)
    assert found[0].moves[0] == "f3g5" and all(line.visits > 1 for line in found)

    scores, results = first_label(HANGING_QUEEN, player, value_scale)
    recipe = complete_recipe(TrainSettings(value_scale=value_scale), "sparse-32", teacher)
    own, *children = value_targets(scores, results, recipe, True).tolist()
    assert own == pytest.approx(found[0].value, abs=0.003)
    assert children == pytest.approx(sorted(-line.value for line in found), abs=0.003)
    assert policy_targets(scores, recipe)[0, 0] > 0.9
    assert results.isnan().all()


def test_a_mate_is_scored_as_a_teachers_is():
    player = resolve_own("material", PlayerSettings()).native
    scores, results = first_label(MATE_IN_ONE, player, 3)
    assert (scores[0, 0], results[0]) == (29_900, 1)
    assert scores[0, 1:].isinf().all()


def test_the_games_are_an_ordinary_dataset_and_all_differ(play):
    dataset = play(player="material", games=12, max_plies=300)
    facts = info("games")
    assert (facts["games"], facts["origins"][0]["kind"]) == (12, "selfplay")
    assert facts["duplicate_share"] < 0.1
    assert facts["results"]["win"] > 0 and facts["results"]["loss"] > 0
    batch = dataset.split(0)[0].batch("planes", seed=0, epoch=0, start=0, size=dataset.positions)
    scores, results = batch["scores"], batch["results"]
    assert (scores[:, :-1] >= scores[:, 1:]).all()
    assert np.median(scores[results == 1, 0]) > 0 > np.median(scores[results == -1, 0])


def test_the_games_depend_on_the_seed_and_not_on_the_threads(play):
    alone = play("a").fingerprint
    assert play("b", threads=3).fingerprint == alone != play("c", seed=2).fingerprint


def test_a_restart_plays_only_the_missing_games(play, monkeypatch):
    add, fixture, asked = Writer.add, Series.fixture, []

    def interrupted(writer, records, cursor):
        if cursor == 5:
            raise KeyboardInterrupt
        add(writer, records, cursor)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "add", interrupted)
        play()
    monkeypatch.setattr(Series, "fixture", lambda s, n: asked.append(n) or fixture(s, n))
    resumed = play()
    assert asked == [4, 5]
    assert resumed.fingerprint == play("whole").fingerprint


def test_a_resnet_evaluates_many_games_in_one_batch(network, tiny, monkeypatch):
    from training.networks.cpu import CpuForward

    forward, sizes = CpuForward.__call__, []
    monkeypatch.setattr(CpuForward, "__call__", lambda f, n: sizes.append(n) or forward(f, n))
    monkeypatch.setattr("training.arena.play.local.CPU_WIDTHS", (16,))
    settings = tiny(games=16, sims=4, max_plies=4)
    champion = resolve_own(network("resnet-1x8"), settings.searching)
    assert play_games("games", champion, Series(settings, 1, 3.0)).positions == 64
    assert max(sizes) >= 8


def test_a_pools_workers_play_the_same_games(play, monkeypatch):
    """With threads in place of nodes, whose work is pickled all the same."""
    monkeypatch.setattr("training.selfplay.games.chess_pool", lambda *_, gpu: chess_pool(None, 2))
    monkeypatch.setattr("training.selfplay.games.UNBATCHED_TASK", 4)
    monkeypatch.setattr(
        "training.selfplay.games.partial", lambda *a: pickle.loads(pickle.dumps(partial(*a)))
    )
    assert play("spread", cluster="auto", games=10).fingerprint == play(games=10).fingerprint
