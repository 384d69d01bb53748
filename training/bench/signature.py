"""A short hash that changes when the search or sparse inference behaves differently."""

import hashlib

from engine._native.networks import random_sparse
from engine.search import Player
from engine.settings import SearchSettings
from training.bench.positions import positions
from training.networks.checkpoint import read_checkpoint
from training.networks.inference import load
from training.networks.runs import DEFAULT, SHIPPED

PLIES = 6


def signature() -> str:
    """Of the visits to every root move, as a seeded `sparse-128` and then `default` play on."""
    digest = hashlib.sha256()
    for network in (random_sparse(128, 0), load(read_checkpoint(SHIPPED, DEFAULT))):
        player = Player(network, SearchSettings())
        searcher = player.searcher()
        for game in positions():
            search = player.search()
            for _ in range(PLIES):
                search.begin(game)
                searcher.run([search])
                digest.update(repr([(line.moves, line.visits) for line in search.lines()]).encode())
                if move := search.choose():
                    game.play(move)
    return digest.hexdigest()[:12]
