"""Rough speeds for `study check`, a second and on one laptop core. Expect them to be off by 2."""

from engine._native.arena import usable_cores
from training.networks.registry import architecture_named

IMPORTS = 50_000
SECONDS_PER_STOCKFISH_GAME = 0.7


def cores(asked: int | None) -> int:
    return min(asked or usable_cores(), usable_cores())


def training(network: str, device: str) -> float:
    return architecture_named(network).positions_per_second(device, cores(None))


def simulations(network: str, device: str) -> float:
    return architecture_named(network).simulations_per_second(device)
