"""Plays the opening moves of some games, shared out among processes, and counts the CPU time."""

import json
import multiprocessing
import os
import random
import time
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Barrier
from typing import Any

from engine.rules import Game
from engine.search import Player
from engine.settings import SearchSettings
from training.networks.checkpoint import Checkpoint
from training.networks.inference import load
from training.networks.untrained import untrained

RANDOM_PLIES = 6
PATIENCE_SECONDS = 600


def opening(seed: str) -> Game:
    game, choices = Game(), random.Random(seed)
    while len(game.moves) < RANDOM_PLIES:
        game.play(choices.choice(game.legal_moves()))
        if game.ending:
            game = Game()
    return game


def play(player: Player, games: list[Game], moves: int) -> int:
    """Advance all games together, and return the simulations that it took."""
    searcher, simulations = player.searcher(len(games)), 0
    searches = [player.search() for _ in games]
    for _ in range(moves):
        going = [pair for pair in zip(games, searches, strict=True) if not pair[0].ending]
        for game, search in going:
            search.begin(game)
        searcher.run([search for _, search in going])
        for game, search in going:
            simulations += search.simulations
            if move := search.choose():
                game.play(move)
    return simulations


def work(
    network: Checkpoint,
    seeds: list[str],
    params: dict[str, Any],
    start: Barrier,
    results: "Queue[tuple[int, float]]",
) -> None:
    player = Player(load(network, "cpu", False), SearchSettings(sims=params["sims"]))
    play(player, [opening(f"warm-up {seed}") for seed in seeds], moves=1)
    start.wait(PATIENCE_SECONDS)
    began = time.process_time()
    simulations = play(player, [opening(seed) for seed in seeds], params["moves"])
    results.put((simulations, time.process_time() - began))


def main() -> None:
    params, seed = json.loads(os.environ["DELEGATE_PARAMS"]), int(os.environ["DELEGATE_SEED"])
    network, count = untrained(params["network"], seed), params["processes"]
    seeds = [f"{seed} {game}" for game in range(params["games"])]
    context = multiprocessing.get_context("spawn")
    start, results = context.Barrier(count), context.Queue()
    for first in range(count):
        arguments = (network, seeds[first::count], params, start, results)
        context.Process(target=work, args=arguments).start()
    reports = [results.get(timeout=PATIENCE_SECONDS) for _ in range(count)]
    simulations, seconds = map(sum, zip(*reports, strict=True))
    print(json.dumps({"simulations": simulations, "speed": simulations / seconds}))


if __name__ == "__main__":
    main()
