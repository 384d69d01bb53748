"""The tally of one player's pairs against one opponent, and which of them are evidence."""

from collections import Counter
from collections.abc import Iterable, Sequence

from training.arena.results.pgn import Pair

PLY_CAP_SHARE = 0.1
"""If the ply cap draws more than this share of the games, the interval is widened."""


class Scorecard:
    def __init__(self, pairs: Iterable[Pair] = ()) -> None:
        self.results = [0, 0, 0]
        """Side A's losses, draws and wins."""
        self.pentanomial = [0] * 5
        self.endings: Counter[str] = Counter()
        self.faults: list[str] = []
        self._void: list[str] = []
        self._lines: set[object] = set()
        self._counted = [0] * 5
        self._at_worst, self._at_best = [0] * 5, [0] * 5
        self._mirrored = 0
        for pair in pairs:
            self.add(pair)

    def add(self, pair: Pair) -> None:
        score = sum(game.half_points for game in pair)
        self.pentanomial[score] += 1
        for game in pair:
            self.results[game.half_points] += 1
            self.endings[game.tags["Ending"]] += 1
            if "Fault" in game.tags:
                self.faults.append(f"round {game.tags['Round']}: {game.tags['Fault']}")
                if game.is_void:
                    self._void.append(self.faults[-1])
        lines = {game.line for game in pair}
        if not any(game.is_void for game in pair) and self._lines.isdisjoint(lines):
            self._counted[score] += 1
            cut_off = sum(game.tags["Ending"] == "ply_cap" for game in pair)
            self._at_worst[max(score - cut_off, 0)] += 1
            self._at_best[min(score + cut_off, 4)] += 1
            self._mirrored += len(lines) == 1
        self._lines |= lines

    @property
    def games(self) -> int:
        return sum(self.results)

    @property
    def distinct_games(self) -> int:
        return len(self._lines)

    @property
    def counted_pairs(self) -> int:
        """Those without a void game, and without a game that an earlier pair already had."""
        return sum(self._counted)

    @property
    def evidence(self) -> Sequence[float]:
        """The pentanomial of the counted pairs, weighing no more than their distinct games.

        A pair whose two games are the same shows equal players, so dropping it would exaggerate
        their difference. It stays, and all pairs are scaled down for the game that it lacks.
        """
        return self._weighed(self._counted)

    @property
    def is_cut_short(self) -> bool:
        return self.endings["ply_cap"] > PLY_CAP_SHARE * self.games

    @property
    def extremes(self) -> tuple[Sequence[float], Sequence[float]]:
        """The evidence, had side A lost every game that the ply cap drew, and had it won them."""
        return self._weighed(self._at_worst), self._weighed(self._at_best)

    def _weighed(self, counts: Sequence[int]) -> list[float]:
        weight = 1 - self._mirrored / (2 * self.counted_pairs or 1)
        return [count * weight for count in counts]

    def warnings(self) -> list[str]:
        found = []
        if self._void:
            found.append(
                f"A player forfeited {len(self._void)} of {self.games} games, whose pairs are "
                f"left out of the estimate. The first was {self._void[0]}"
            )
        if on_the_clock := [fault for fault in self.faults if fault not in self._void]:
            found.append(
                f"{len(on_the_clock)} of {self.games} games were lost on the clock, and count as "
                f"losses. The first was {on_the_clock[0]}"
            )
        if duplicates := self.games - self.distinct_games:
            found.append(
                f"{duplicates} of {self.games} games repeat another move for move, and add nothing "
                "to the precision. The players are identical, or the book has too few openings."
            )
        if self.is_cut_short:
            found.append(
                f"{self.endings['ply_cap']} of {self.games} games were drawn at the ply cap, so "
                "the interval is widened for how they might have ended. Raise --max-plies."
            )
        return found
