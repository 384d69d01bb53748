import math
from types import SimpleNamespace

import pytest
import torch

from training.trainer.decisions import expendable, learning_rate, on_plateau, share_spent
from training.trainer.losses import METRICS, measure, policy_targets, value_targets
from training.trainer.settings import Recipe, sparse_defaults

SCORES = torch.tensor([[300.0, 240.0, -math.inf], [29_900.0, 1500.0, -29_800.0]])
RESULTS = torch.tensor([-1.0, math.nan])
PLUS_THREE = 2 / (1 + math.exp(-1)) - 1


def recipe(**changes):
    filled = {
        "network": "sparse-32",
        "value": "score",
        "targets": "soft",
        "batch_size": 2,
        "lr": 1.0,
        "weight_decay": 0,
        "value_weight": 1,
    }
    return Recipe(**filled | changes)


def test_the_rate_warms_up_then_follows_a_cosine_or_stays():
    spent = (0.1, 0.2, 0.6, 1.0)
    cosine, constant = recipe(warmup=0.2), recipe(warmup=0.2, schedule="constant")
    assert [learning_rate(cosine, x) for x in spent] == pytest.approx([0.5, 1, 0.505, 0.01])
    assert [learning_rate(constant, x) for x in spent] == pytest.approx([0.5, 1, 1, 1])
    assert learning_rate(recipe(warmup=0), 0) == 1
    assert learning_rate(recipe(warmup=0.2, schedule="linear"), 0.8) == pytest.approx(0.25)
    assert (
        learning_rate(recipe(), 0.001) < learning_rate(recipe(), 0.2) > learning_rate(recipe(), 1)
    )


def test_the_budget_that_is_nearer_its_end_sets_the_pace():
    both = recipe(epochs=4, minutes=1)
    assert [share_spent(both, *x) for x in [(1, 30), (3, 30), (1, 90)]] == [0.5, 0.75, 1]
    assert share_spent(recipe(epochs=4), 1, 1e9) == 0.25


def test_a_plateau_is_a_stretch_without_real_gain():
    assert not on_plateau([2, 2], patience=2)
    assert not on_plateau([2, 2.1, 1.9], patience=2)
    assert on_plateau([2, 2.1, 1.9999], patience=2)
    assert on_plateau([3, 1, 2, 1.5], patience=2)


def test_retention_stays_bounded_and_evenly_spread():
    saved, history = [], []
    for epoch in range(1, 41):
        history.append(SimpleNamespace(step=10 * epoch, judged_loss=abs(epoch - 13)))
        saved += [10 * epoch - 5, 10 * epoch]
        dropped = expendable(saved, history, keep=2, keep_epochs=5)
        saved = [step for step in saved if step not in dropped]
        assert len(saved) <= 2 + 5 + 1
    assert saved == [80, 130, 160, 240, 320, 395, 400]
    assert expendable(saved, history, keep=2, keep_epochs=0) == [80, 160, 240, 320]


def test_a_sparse_network_decays_less_the_longer_its_epochs_are():
    small, middling, large = map(sparse_defaults, (20_000, 500_000, 5_000_000))
    assert small == {"batch_size": 512, "weight_decay": 0.3, "difference_decay": 3}
    assert large["batch_size"] == 1024
    for decay in ("weight_decay", "difference_decay"):
        assert small[decay] > middling[decay] > large[decay] > 0


def test_soft_targets_follow_the_temperature_and_favour_a_mate():
    first = 1 / (1 + math.exp(-1))
    soft = policy_targets(SCORES, recipe(temperature=0.6))
    torch.testing.assert_close(soft, torch.tensor([[first, 1 - first, 0], [1, 0, 0]]))
    assert policy_targets(SCORES, recipe(temperature=2))[0, 0] < first
    assert policy_targets(SCORES, recipe(targets="hard")).tolist() == [[1, 0, 0]] * 2


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("score", [PLUS_THREE, 1]),
        ("result", [-1, math.nan]),
        ("blend", [0.75 * PLUS_THREE - 0.25, 1]),
    ],
)
def test_value_targets(value, wanted):
    targets = value_targets(SCORES, RESULTS, recipe(value=value), line_values=False)
    assert targets.tolist() == pytest.approx(wanted, nan_ok=True)


def test_each_line_values_its_next_position_for_the_opponent():
    wanted = [PLUS_THREE, 1, -PLUS_THREE, -math.tanh(0.4), math.nan, -1, -math.tanh(2.5), 1]
    targets = value_targets(SCORES, RESULTS, recipe(), line_values=True)
    assert targets.tolist() == pytest.approx(wanted, nan_ok=True)


def test_padding_and_unknown_values_count_for_nothing():
    logits = torch.tensor([[1.0, 2, 0], [1, 1, 2]]).log().requires_grad_()
    values = torch.tensor([0.5, 0.9], requires_grad=True)
    places, policy = torch.tensor([[1, 2], [0, 2]]), torch.tensor([[1, 0], [0.5, 0.5]])
    loss, metrics = measure(
        logits, places, policy, values, RESULTS, recipe(value_weight=2, top_k=2)
    )
    cross_entropy = (math.log(1.5) + math.log(8) / 2) / 2
    wanted = [cross_entropy + 2 * 2.25, cross_entropy, 2.25, 0.5, 0.5, math.log(2) / 2]
    assert dict(zip(METRICS, metrics.tolist(), strict=True)) == pytest.approx(
        dict(zip(METRICS, wanted, strict=True))
    )
    loss.backward()
    assert logits.grad.isfinite().all()
    assert values.grad.tolist() == [6, 0]
