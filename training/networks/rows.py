"""The two operations on sparse rows, each in plain torch and, for the CPU, by the engine's kernels.

Row numbers are int16, and -1 is padding. The kernels are several times as fast as torch's own.
"""

import math
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from engine._native import networks as kernels


def sum_rows(table: Tensor, inputs: Tensor) -> Tensor:
    """[R, W] and [B, S] to [B, W]."""
    if table.is_cpu:
        return cast(Tensor, _SumRows.apply(table, inputs))  # type: ignore[no-untyped-call]
    return plain_sum_rows(table, inputs)


def move_logits(hidden: Tensor, table: Tensor, moves: Tensor) -> Tensor:
    """[B, W], [R, W] and [B, M, 3] to [B, M]: each move's rows, summed, times `hidden`."""
    if table.is_cpu:
        return cast(Tensor, _MoveLogits.apply(hidden, table, moves))  # type: ignore[no-untyped-call]
    return plain_move_logits(hidden, table, moves)


def plain_sum_rows(table: Tensor, inputs: Tensor) -> Tensor:
    present = (inputs >= 0).to(table.dtype)
    return embedding_bag(inputs.long().clamp(min=0), table, mode="sum", per_sample_weights=present)


def plain_move_logits(hidden: Tensor, table: Tensor, moves: Tensor) -> Tensor:
    rows = plain_sum_rows(table, moves.flatten(0, 1)).unflatten(0, moves.shape[:2])
    return (rows * hidden[:, None]).sum(2).masked_fill(moves[:, :, 0] < 0, -math.inf)


def _arrays(*tensors: Tensor) -> list[Any]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, inputs: Tensor) -> Tensor:
        ctx.save_for_backward(table, inputs)
        sums = table.new_zeros(len(inputs), table.shape[1])
        kernels.gather(*_arrays(table, inputs, sums))
        return sums

    @staticmethod
    def backward(ctx: Any, of_sums: Tensor) -> tuple[Tensor, None]:
        table, inputs = ctx.saved_tensors
        of_table = table.new_zeros(table.shape)
        kernels.scatter(*_arrays(of_sums, inputs, of_table))
        return of_table, None


class _MoveLogits(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, hidden: Tensor, table: Tensor, moves: Tensor) -> Tensor:
        ctx.save_for_backward(hidden, table, moves)
        logits = table.new_full(moves.shape[:2], -math.inf)
        kernels.move_logits(*_arrays(hidden, table, moves, logits))
        return logits

    @staticmethod
    def backward(ctx: Any, of_logits: Tensor) -> tuple[Tensor, Tensor, None]:
        hidden, table, moves = ctx.saved_tensors
        of_hidden, of_table = hidden.new_zeros(hidden.shape), table.new_zeros(table.shape)
        kernels.move_gradients(*_arrays(hidden, table, moves, of_logits, of_hidden, of_table))
        return of_hidden, of_table, None
