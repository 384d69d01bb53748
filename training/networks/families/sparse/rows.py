"""The sparse network's costly layers: in plain torch and, on the CPU, by the engine's kernels.

Row numbers are int16, and -1 is padding.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, hardtanh

from engine._native import networks as kernels


def activate(sums: Tensor) -> Tensor:
    return hardtanh(sums, 0, 1).square()


def sum_rows(table: Tensor, inputs: Tensor) -> Tensor:
    """[R, W] and [B, S] to [B, W]."""
    if _suits_kernels(table):
        return _apply(_SumRows, table, inputs)
    present = (inputs >= 0).to(table.dtype)
    return embedding_bag(inputs.long().clamp(min=0), table, mode="sum", per_sample_weights=present)


def project(sums: Tensor, phases: Tensor, weights: Tensor) -> Tensor:
    """[B, W] to [B, 16 + 1], each row by the [16 + 2, W] `weights` of its phase.

    Those stack the head's 16 rows, the skip and the bias, which all phases share.
    """
    if _suits_kernels(sums):
        return _apply(_Project, sums, phases, weights.flatten(0, 1))
    biased = sums + weights[0, -1]
    head = torch.einsum("bw,phw->bph", activate(biased), weights[:, :-2])
    of_each_phase = torch.cat([head, (biased @ weights[:, -2].T)[:, :, None]], 2)
    return of_each_phase[torch.arange(len(sums), device=sums.device), phases.long()]


def move_logits(hidden: Tensor, table: Tensor, moves: Tensor) -> Tensor:
    """[B, W], [R, W] and [B, M, 3 or 4] to [B, M]: each move's rows, summed, times `hidden`."""
    if _suits_kernels(table):
        return _apply(_MoveLogits, hidden, table, moves)
    rows = sum_rows(table, moves.flatten(0, 1)).view(*moves.shape[:2], -1)
    return (rows * hidden[:, None]).sum(2).masked_fill(moves[:, :, 0] < 0, -math.inf)


def _suits_kernels(matrix: Tensor) -> bool:
    return matrix.is_cpu and matrix.shape[1] % kernels.BLOCK == 0


def _apply(function: Any, *tensors: Tensor) -> Tensor:
    result: Tensor = function.apply(*tensors)
    return result


def _arrays(*tensors: Tensor) -> list[Any]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


class _SumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, inputs: Tensor) -> Tensor:
        ctx.save_for_backward(table, inputs)
        sums = table.new_empty(len(inputs), table.shape[1])
        kernels.gather(*_arrays(table, inputs, sums))
        return sums

    @staticmethod
    def backward(ctx: Any, of_sums: Tensor) -> tuple[Tensor, None]:
        table, inputs = ctx.saved_tensors
        of_table = table.new_zeros(table.shape)
        kernels.scatter(*_arrays(of_sums, inputs, of_table))
        return of_table, None


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, sums: Tensor, phases: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(sums, phases, weights)
        out = sums.new_empty(len(sums), kernels.HEAD + 1)
        kernels.project(*_arrays(sums, phases, weights, out))
        return out

    @staticmethod
    def backward(ctx: Any, of_out: Tensor) -> tuple[Tensor, None, Tensor]:
        sums, phases, weights = ctx.saved_tensors
        of_sums, of_weights = sums.new_empty(sums.shape), weights.new_zeros(weights.shape)
        kernels.project_gradients(*_arrays(sums, phases, weights, of_out, of_sums, of_weights))
        return of_sums, None, of_weights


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
        of_hidden, of_table = hidden.new_empty(hidden.shape), table.new_zeros(table.shape)
        kernels.move_gradients(*_arrays(hidden, table, moves, of_logits, of_hidden, of_table))
        return of_hidden, of_table, None
