from dataclasses import replace

import numpy as np

from engine._native.networks import policy_logits
from training.networks.inference import load
from training.networks.migration import from_version_1

FIRST_TACTIC, ROWS_OF_VERSION_1 = 2560, 3040


def test_a_sparse_network_of_version_1_ignores_what_it_never_saw(perturbed, positions):
    today = perturbed("sparse-8")
    old = {name: x for name, x in today.weights.items() if not name.endswith(".traits")}
    table = old["move_table"] = old["move_table"][:ROWS_OF_VERSION_1]
    moments = {"optimizer/move_table/exp_avg": table, "optimizer/move_table/step": np.float32(3)}

    tensors = from_version_1(today.architecture, old | moments)

    assert tensors.pop("optimizer/move_table/step") == 3
    assert np.array_equal(tensors.pop("optimizer/move_table/exp_avg"), tensors["move_table"])
    assert np.array_equal(tensors["move_table"][:FIRST_TACTIC], table[:FIRST_TACTIC])
    for tactics in np.split(tensors["move_table"][FIRST_TACTIC:], 4):
        assert np.array_equal(tactics, table[FIRST_TACTIC:])
    assert not tensors["value_inputs.traits"].any() and not tensors["policy_inputs.traits"].any()
    _, game = positions[0]
    assert len(policy_logits(load(replace(today, weights=tensors)), game)) == 20
