"""`twin-N` in torch. `engine/src/sparse/twin.rs` is the same network for play."""

import torch
from torch import Tensor, nn
from torch.nn.functional import hardtanh

from engine._native.networks import HEAD, PHASES, TWIN_MOVE_ROWS, TWIN_POLICY_WIDTH
from training.networks.families.sparse.module import InputLayer, room_for
from training.networks.families.sparse.rows import move_logits, project, sum_rows
from training.networks.families.sparse.shapes import PAWNS, SITUATION_ROWS, THREATS


class OnSquares(nn.Module):
    """A row for each kind of thing on each square, learnt as its kind's and a difference."""

    def __init__(self, kinds: int, squares: int, width: int) -> None:
        super().__init__()
        self.by_kind = room_for(kinds, 1, width)
        self.difference = room_for(kinds, squares, width)

    def rows(self) -> Tensor:
        return (self.difference + self.by_kind).flatten(0, 1)


class TwinNetwork(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.value_inputs = InputLayer(width)
        self.threats = OnSquares(*THREATS, width)
        self.pawns = OnSquares(*PAWNS, width)
        self.situation = room_for(SITUATION_ROWS, width)
        self.skip = room_for(PHASES, 2 * width)
        self.head = room_for(PHASES, 2 * width, HEAD)
        self.head_bias = room_for(PHASES, HEAD)
        self.output = room_for(PHASES, HEAD)
        self.policy_inputs = InputLayer(TWIN_POLICY_WIDTH)
        self.move_table = room_for(TWIN_MOVE_ROWS, TWIN_POLICY_WIDTH)

    def value(self, views: Tensor, phases: Tensor) -> Tensor:
        """[B, 2, 112] row numbers and [B] phases to [B] values between -1 and 1."""
        parts = [*self.value_inputs.parts(), self.threats.rows(), self.pawns.rows(), self.situation]
        sums = sum_rows(torch.vstack(parts), views.flatten(0, 1)).view(len(views), -1)
        bias = self.value_inputs.bias.repeat(PHASES, 1, 2)
        weights = torch.cat([self.head.mT, self.skip[:, None], bias], 1)
        head, skipped = torch.split(project(sums, phases, weights), HEAD, dim=1)
        own = nn.functional.one_hot(phases.long(), PHASES).to(head.dtype)
        output = ((head + own @ self.head_bias).relu() * (own @ self.output)).sum(1)
        return torch.tanh(output + skipped.flatten())

    def policy(self, inputs: Tensor, moves: Tensor) -> Tensor:
        """[B, 64] row numbers and [B, M, 4] of them to [B, M] logits, -inf for padding."""
        hidden = hardtanh(self.policy_inputs(inputs) + self.policy_inputs.bias, 0, 1)
        return move_logits(hidden, self.move_table, moves)
