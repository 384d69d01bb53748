"""The ladder: Stockfish at a series of `UCI_Elo` settings, each placed by playing its neighbour.

The labels are not Elo differences: 200 points of `UCI_Elo` can be worth over 400 in play. So one
rung is the origin by definition, and every other stands where a chain of matches puts it.
"""

import time
from itertools import takewhile
from pathlib import Path

from delegate.runtime import hashing
from delegate.runtime.errors import BusyError, InputError
from delegate.runtime.files import cache_folder
from delegate.runtime.output import note
from delegate.runtime.store import Store
from training import code
from training.arena.documents import Document, parse
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import anchor
from training.arena.play.handicap import depth_for
from training.arena.play.openings import BALANCED, shipped_file
from training.arena.play.pairing import slug
from training.arena.results.pgn import PairedGames, read
from training.arena.results.rating import ORIGIN, Anchor, Chain, Link
from training.arena.results.scorecard import Scorecard
from training.arena.statistics import elo
from training.stockfish import Stockfish

SHIPPED = Path(__file__).with_name("ladders")
SPACING = 100
LINK_PAIRS = 30
"""Pairs played for a link that a rating needs and that nobody has measured."""


class Measurements(Document):
    stockfish: str
    sha256: str
    links: dict[int, list[float]]
    """Each rung's pentanomial against its neighbour on the side of the origin."""


def rungs_between(low: int, high: int) -> list[int]:
    """The engine's floor, and every round hundred that is well clear of it."""
    first = -(-(low + SPACING) // SPACING) * SPACING
    return [low, *range(first, high + 1, SPACING)]


class Ladder:
    """Each link comes from the shipped ladder or from the cache, whichever has more games."""

    def __init__(
        self, stockfish: Stockfish, threads: int | None = None, cluster: str | None = None
    ) -> None:
        depth_for(stockfish, ORIGIN)
        self.stockfish, self._threads, self._cluster = stockfish, threads, cluster
        self.rungs = rungs_between(*stockfish.range_of("UCI_Elo"))
        name = slug(stockfish.name)
        book = hashing.of_file(shipped_file(BALANCED))
        made_by = f"{stockfish.sha256[:12]}-{code.of_refereeing()}-{book[:8]}"
        self._cache = Store(cache_folder() / "ladders" / f"{name}-{made_by}")
        shipped = SHIPPED / f"{name}.json"
        self._shipped = (
            parse(Measurements, shipped.read_bytes(), shipped).links if shipped.exists() else {}
        )

    def require_rung(self, rung: int) -> None:
        if rung not in self.rungs:
            raise InputError(
                f"{rung} is not a rung of {self.stockfish.name}'s ladder. "
                f"Choose from {', '.join(map(str, self.rungs))}."
            )

    def chain(self, rung: int, pairs: int | None = None) -> Chain:
        """The links from the origin to `rung`, each measured first if it has under `pairs`."""
        self.require_rung(rung)
        if rung == ORIGIN:
            return ()
        towards_origin = self.rungs[self.rungs.index(rung) + (1 if rung < ORIGIN else -1)]
        before = self.chain(towards_origin, pairs)
        known = self._link(rung)
        if not known or sum(known) < (pairs or 0):
            known = self._play(rung, towards_origin, pairs or LINK_PAIRS)
        gap = elo.difference(known)
        return (*before, Link(rung, round(gap.elo, 1), round(gap.error, 1)))

    def anchors(self) -> dict[int, Anchor]:
        """The rungs that are placed already."""
        placed = {ORIGIN: Anchor(ORIGIN, ORIGIN, ())}
        origin = self.rungs.index(ORIGIN)
        for outwards in (self.rungs[origin + 1 :], reversed(self.rungs[:origin])):
            for rung in takewhile(self._link, outwards):
                placed[rung] = Anchor(rung, ORIGIN, self.chain(rung))
        return dict(sorted(placed.items()))

    def measurements(self) -> Measurements:
        return self._document({rung: link for rung in self.rungs if (link := self._link(rung))})

    def _link(self, rung: int) -> list[float] | None:
        content = self._cache.read(f"{rung}.json")
        name = self._cache.name_of(f"{rung}.json")
        cached = parse(Measurements, content, name).links if content else {}
        return max(self._shipped.get(rung, []), cached.get(rung, []), key=sum) or None

    def _play(self, rung: int, neighbour: int, pairs: int) -> list[float]:
        note(f"Placing {self.stockfish.name} at UCI_Elo {rung}: {pairs} pairs against {neighbour}.")
        sides = anchor(self.stockfish, rung), anchor(self.stockfish, neighbour)
        settings = MatchSettings(pairs=pairs, seed=rung, threads=self._threads)
        games = self._cache.local(f"{rung}.pgn")
        while True:
            try:
                _, path = play_match(*sides, settings, games, cluster=self._cluster)
                break
            except BusyError:
                # Another process is playing this very link, and its games will serve us too.
                time.sleep(1)
        link = list(Scorecard(PairedGames(read(path)).pairs).evidence)
        self._cache.write(f"{rung}.json", self._document({rung: link}).to_json())
        return link

    def _document(self, links: dict[int, list[float]]) -> Measurements:
        stockfish = self.stockfish
        return Measurements(stockfish=stockfish.name, sha256=stockfish.sha256, links=links)
