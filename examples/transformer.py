"""A small transformer over the 64 squares.

delegate train data/d2 --network examples/transformer.py:Net --out runs/transformer
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

PLANES, SQUARES, MOVES_FROM_A_SQUARE = 19, 64, 73


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.queries_keys_values = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        # What each head adds for each pair of squares, so that it can learn how pieces move.
        self.geometry = nn.Parameter(torch.zeros(heads, SQUARES, SQUARES))
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, squares: Tensor) -> Tensor:
        parts = self.queries_keys_values(self.before_attention(squares))
        queries, keys, values = parts.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heard = functional.scaled_dot_product_attention(queries, keys, values, self.geometry[None])
        squares = squares + self.merge(heard.transpose(1, 2).flatten(2))
        return squares + self.mlp(self.before_mlp(squares))


class Net(nn.Module):
    """Planes (N, 19, 8, 8) to move logits (N, 4672) and values (N,), from -1 to 1."""

    def __init__(self, width: int = 64, blocks: int = 2, heads: int = 4) -> None:
        super().__init__()
        self.embed = nn.Linear(PLANES, width)
        self.places = nn.Parameter(0.1 * torch.randn(SQUARES, width))
        self.trunk = nn.Sequential(
            *(Block(width, heads) for _ in range(blocks)), nn.LayerNorm(width)
        )
        self.policy = nn.Linear(width, MOVES_FROM_A_SQUARE)
        self.value = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, 1))

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        squares = self.trunk(self.embed(planes.flatten(2).transpose(1, 2)) + self.places)
        logits = self.policy(squares).transpose(1, 2).flatten(1)  # 64 * kind of move + origin
        return logits, self.value(squares.mean(1)).squeeze(1).tanh()
