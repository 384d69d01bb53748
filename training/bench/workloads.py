"""The things that are timed. Each works for about as long as it is asked, and returns its rate."""

import random
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

from delegate.runtime.progress import progress
from engine._native.search import Peer
from engine.rules import Game
from engine.search import Forward, Player, Search
from engine.settings import SearchSettings
from training.bench.positions import FENS, positions

Workload: TypeAlias = Callable[[float], float]
Clock: TypeAlias = Callable[[], float]

ROUNDS = 9


def side_by_side(workloads: Mapping[str, Workload], seconds: float) -> dict[str, float]:
    """Each one's median rate. They take turns, so that a busy moment slows them all alike."""
    rates: dict[str, list[float]] = {name: [] for name in workloads}
    with progress("Measuring", ROUNDS) as report:
        for workload in workloads.values():
            workload(0)  # to warm up
        for done in range(1, ROUNDS + 1):
            for name, workload in workloads.items():
                rates[name].append(workload(seconds / ROUNDS))
            report(done)
    return {name: statistics.median(taken) for name, taken in rates.items()}


def repeated(work: Callable[[], int], clock: Clock = time.perf_counter) -> Workload:
    """`work`, which returns how much it did, over and over."""

    def run(seconds: float) -> float:
        started = clock()
        done = work()
        while (elapsed := clock() - started) < seconds:
            done += work()
        return done / elapsed

    return run


def in_threads(workloads: Sequence[Workload]) -> Workload:
    def run(seconds: float) -> float:
        with ThreadPoolExecutor(len(workloads)) as pool:
            return sum(pool.map(lambda workload: workload(seconds), workloads))

    return run


def fresh_searches(player: Player, clock: Clock = time.perf_counter) -> Workload:
    """Simulations a second, from an empty tree in each position."""
    searcher, games = player.searcher(), positions()

    def search(game: Game) -> int:
        search = player.search()
        search.begin(game)
        searcher.run([search])
        search.choose()
        return search.simulations

    return repeated(lambda: sum(map(search, games)), clock)


def peer_searches(peer: Peer, nodes: int) -> Workload:
    """The same for an outside engine, which is not charged for clearing its tree."""
    games = positions()

    def run(seconds: float) -> float:
        searches: list[tuple[int, float]] = []
        deadline = time.perf_counter() + seconds
        while not searches or time.perf_counter() < deadline:
            searches += [peer.search(game, nodes) for game in games]
        return sum(done for done, _ in searches) / sum(elapsed for _, elapsed in searches)

    return run


class ManyGames:
    """One thread's games of a ResNet against itself, counting what its forward pass is given."""

    def __init__(self, forward: Forward, games: int, settings: SearchSettings, seed: int) -> None:
        self._forward, self._random = forward, random.Random(seed)
        self.planes, self.policy, self.value = forward.planes, forward.policy, forward.value
        self._evaluated = 0
        player = Player(lambda _: self, settings)
        self._searcher = player.searcher(games)
        self._searches = [player.search() for _ in range(games)]
        self._games = [self._new_game(search) for search in self._searches]

    def step(self) -> int:
        """Advance every game by one batch, and return the positions that the network saw."""
        before = self._evaluated
        self._searcher.step(self._searches)
        for place, search in enumerate(self._searches):
            if search.done:
                game = self._games[place]
                if move := search.choose():
                    game.play(move)
                if game.ending:
                    self._games[place] = self._new_game(search)
                else:
                    search.begin(game)
        return self._evaluated - before

    def bare_forward(self) -> int:
        """Run the network alone on the full batch in its buffer, and return its size."""
        self._forward(len(self.planes))
        return len(self.planes)

    def __call__(self, count: int) -> None:
        self._evaluated += count
        self._forward(count)

    def _new_game(self, search: Search) -> Game:
        """Two random plies keep the games apart, so that they do not answer for each other."""
        game = Game(self._random.choice(FENS))
        for _ in range(2):
            game.play(self._random.choice(game.legal_moves()))
        search.begin(game)
        return game
