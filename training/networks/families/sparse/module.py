"""`sparse-N` in torch. `engine/src/sparse/network.rs` is the same network for play."""

import torch
from torch import Tensor, nn

from engine._native.networks import HEAD, MOVE_ROWS
from training.networks.families.sparse.rows import activate, move_logits, project, sum_rows
from training.networks.families.sparse.shapes import (
    PIECES,
    POLICY_WIDTH,
    SQUARES,
    STATES,
    TRAIT_ROWS,
)


def room_for(*shape: int) -> nn.Parameter:
    """Room for weights, which always come from a checkpoint."""
    return nn.Parameter(torch.zeros(shape))


class InputLayer(nn.Module):
    """One row per input. A placement is learnt in parts, so that rare ones borrow from others."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.by_square = room_for(1, PIECES, SQUARES, width)
        self.by_state = room_for(STATES, PIECES, 1, width)
        self.difference = room_for(STATES, PIECES, SQUARES, width)
        self.traits = room_for(TRAIT_ROWS, width)
        self.bias = room_for(width)

    def forward(self, inputs: Tensor) -> Tensor:
        """The sums of rows. The bias is left to the next layer, which adds it as it reads them."""
        return sum_rows(torch.vstack(self.parts()), inputs)

    def parts(self) -> list[Tensor]:
        return [(self.difference + self.by_square).add_(self.by_state).flatten(0, 2), self.traits]


class SparseNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.value_inputs = InputLayer(width)
        self.skip = room_for(width)
        self.head = room_for(width, HEAD)
        self.head_bias = room_for(HEAD)
        self.output = room_for(HEAD)
        self.policy_inputs = InputLayer(POLICY_WIDTH)
        self.move_table = room_for(MOVE_ROWS, POLICY_WIDTH)

    def value(self, inputs: Tensor) -> Tensor:
        """[B, 64] row numbers to [B] values between -1 and 1."""
        weights = torch.vstack([self.head.T, self.skip, self.value_inputs.bias])
        projected = project(self.value_inputs(inputs), inputs.new_zeros(len(inputs)), weights[None])
        head, skipped = torch.split(projected, HEAD, dim=1)
        return torch.tanh((head + self.head_bias).relu() @ self.output + skipped.flatten())

    def policy(self, inputs: Tensor, moves: Tensor) -> Tensor:
        """[B, 64] row numbers and [B, M, 3] of them to [B, M] logits, -inf for padding."""
        hidden = activate(self.policy_inputs(inputs) + self.policy_inputs.bias)
        return move_logits(hidden, self.move_table, moves)
