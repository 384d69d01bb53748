"""Self-play's gate: how often it promotes a candidate of known strength, in simulated games.

The results are drawn. All that follows them is the gate's own code, with its default settings:

    python benchmarks/gate.py --trials 500
"""

import argparse
import random
from collections.abc import Iterator

from training.arena.results.match_result import RunningResult
from training.arena.results.pgn import Pair, SavedGame
from training.arena.statistics.elo import expected_score
from training.selfplay.gate import promotes
from training.selfplay.settings import SelfplaySettings

TARGETS = {0: "about 5% or less", 40: "at least 90%"}
DRAW_SHARES = (0.0, 0.4)
"""Without draws a game says the least, so that is the hardest case for the cap."""
RESULTS = ("0-1", "1/2-1/2", "1-0")


def drawn_pairs(lead: float, draws: float, chance: random.Random) -> Iterator[Pair]:
    """No opening favours a colour: that would make the pairs vary less, and flatter the gate."""
    wins = expected_score(lead) - draws / 2
    while True:
        first, second = chance.choices(range(3), [1 - draws - wins, draws, wins], k=2)
        yield _game(1, RESULTS[first], chance), _game(2, RESULTS[2 - second], chance)


def _game(leg: int, result: str, chance: random.Random) -> SavedGame:
    return SavedGame({"Round": f"1.{leg}", "Result": result, "Ending": ""}, str(chance.random()))


def simulate(lead: float, draws: float, trials: int, seed: int = 0) -> tuple[float, float]:
    """The share of candidates that are promoted, and the mean number of games of a gate."""
    gate, source = SelfplaySettings().gate(), drawn_pairs(lead, draws, random.Random(seed))
    promoted = games = 0
    for _ in range(trials):
        standing, pairs = RunningResult(gate.test), []
        while len(pairs) < gate.pairs and not standing.accepted:
            pairs.append(next(source))
            standing.catch_up(pairs)
        promoted += promotes(standing.test_result())
        games += 2 * len(pairs)
    return promoted / trials, games / trials


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    for lead, target in TARGETS.items():
        for draws in DRAW_SHARES:
            share, games = simulate(lead, draws, trials)
            print(
                f"{lead:+} Elo, {draws:.0%} draws: {share:.1%} of {trials:,} promoted "
                f"(target: {target}), after {games:.0f} games on average"
            )


if __name__ == "__main__":
    main()
