"""Rough speeds for `study check`, a second and on one laptop core. Expect them to be off by 2."""

from engine._native.arena import usable_cores
from training.networks.architecture import Sparse, architecture_named, weight_count

IMPORTS = 50_000
SECONDS_PER_STOCKFISH_GAME = 0.7

_SPARSE_128_POSITIONS, _SPARSE_128_SIMULATIONS = 20_000, 120_000
_CPU_FLOPS, _GPU_FLOPS = 6e10, 9e13


def cores(asked: int | None) -> int:
    return min(asked or usable_cores(), usable_cores())


def training(network: str, device: str) -> float:
    """Positions a second. A step costs three forward passes."""
    architecture = architecture_named(network)
    if isinstance(architecture, Sparse):
        return _SPARSE_128_POSITIONS * _narrowness(architecture)
    return simulations(network, device) / 3 * (cores(None) / 2 if device == "cpu" else 1)


def simulations(network: str, device: str) -> float:
    architecture = architecture_named(network)
    if isinstance(architecture, Sparse):
        return _SPARSE_128_SIMULATIONS * _narrowness(architecture)
    # Each weight is multiplied and added on each of 64 squares.
    return (_CPU_FLOPS if device == "cpu" else _GPU_FLOPS) / (128 * weight_count(architecture))


def _narrowness(architecture: Sparse) -> float:
    """About half of the work does not depend on the width."""
    return 2 / (1 + architecture.width / 128)
