"""Twin networks: what they are shown, and that the engine, the kernels and torch agree."""

import chess
import numpy as np
import pytest
import torch

from engine._native import networks as native
from engine.rules import Game
from training.data.synthetic import synthesize
from training.networks.families.sparse import rows
from training.networks.inference import load
from training.networks.modules import module_of


@pytest.fixture(scope="module")
def games(positions):
    return [game for _, game in positions[::8]]


def outputs(module, games):
    views, phases, moves = zip(*map(native.twin_rows, games), strict=True)
    padded = np.full((len(games), 90, 4), -1, np.int16)
    for row, own in zip(padded, moves, strict=True):
        row[: len(own)] = own
    inputs = [native.sparse_inputs(game) for game in games]
    views, phases, inputs = (torch.tensor(x, dtype=torch.int16) for x in (views, phases, inputs))
    return module.value(views, phases), module.policy(inputs, torch.from_numpy(padded))


@pytest.mark.parametrize("network", ["twin-5", "twin-128", "twin-160"])
def test_rust_agrees_with_torch(network, perturbed, games):
    checkpoint = perturbed(network)
    evaluator = load(checkpoint)
    values, policy = (x.detach().numpy() for x in outputs(module_of(checkpoint), games))
    assert values.std() > 0.02
    assert [evaluator.value(game) for game in games] == pytest.approx(values, abs=0.01)
    for game, logits in zip(games, policy, strict=True):
        legal = logits[logits > -np.inf]
        assert native.policy_logits(evaluator, game) == pytest.approx(legal, abs=0.01)


@pytest.mark.parametrize("network", ["twin-32", "twin-64"])
def test_the_kernels_agree_with_plain_torch(network, perturbed, games, monkeypatch):
    def with_gradients():
        module = module_of(perturbed(network))
        values, logits = outputs(module, games)
        (values.square().sum() + logits.log_softmax(1)[:, 0].sum()).backward()
        return values, logits, {name: x.grad for name, x in module.named_parameters()}

    by_kernels = with_gradients()
    monkeypatch.setattr(rows, "_suits_kernels", lambda _: False)
    torch.testing.assert_close(by_kernels, with_gradients(), atol=2e-4, rtol=1e-4)
    assert all(gradient.abs().max() > 0.01 for gradient in by_kernels[2].values())


def test_a_position_and_its_reflections_look_the_same(positions):
    def seen(board):
        views, phase, moves = native.twin_rows(Game(board.fen()))
        return [sorted(view) for view in views], phase, sorted(moves)

    for board, _ in positions[::4]:
        assert seen(board.mirror()) == seen(board)
        if not board.castling_rights:
            assert seen(board.transform(chess.flip_horizontal)) == seen(board)


def test_each_attack_on_a_piece_has_a_row(positions):
    threats = range(native.INPUTS, native.INPUTS + 64 * native.THREAT_KINDS)
    for board, game in positions[::4]:
        attacks = sum(len(board.attackers(not p.color, at)) for at, p in board.piece_map().items())
        for view in native.twin_rows(game)[0]:
            assert sum(row in threats for row in view) == attacks
            assert max(view) < native.TWIN_INPUTS


def test_a_line_that_leaves_a_winning_capture_is_not_valued(tmp_path):
    positions, _ = synthesize(str(tmp_path / "data"), 600).split(0)
    batch = positions.batch("twin", seed=0, epoch=0, start=0, size=512, children=True)
    own = positions.batch("twin", seed=0, epoch=0, start=0, size=512)
    assert own["valued"].tolist() == list(range(512))
    assert np.array_equal(batch["views"][batch["valued"] < 512], own["views"])
    lines = batch["scores"].flatten()
    valued = lines[batch["valued"][batch["valued"] >= 512] - 512]
    assert np.isfinite(valued).all()
    assert 0.1 < len(valued) / np.isfinite(lines).sum() < 0.8
