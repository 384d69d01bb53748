"""The ladder: Stockfish at a series of strengths, each placed by playing its neighbour.

One rung is the origin by definition, and every other stands where a chain of matches puts it. Three
branches leave the origin: lower `UCI_Elo`, higher `UCI_Elo`, and full strength at fixed nodes.
"""

import time
from itertools import pairwise, takewhile, zip_longest
from pathlib import Path

from delegate.runtime import hashing
from delegate.runtime.errors import BusyError, InputError
from delegate.runtime.files import cache_folder
from delegate.runtime.output import note
from delegate.runtime.store import Store
from training import code
from training.arena.documents import Document, parse
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import rung_entrant
from training.arena.play.handicap import depth_for
from training.arena.play.openings import BALANCED, shipped_file
from training.arena.play.pairing import slug
from training.arena.results.pgn import PairedGames, read
from training.arena.results.rating import ORIGIN, Anchor, Chain, Link
from training.arena.results.rungs import NODE_RUNGS, Rung, RungSetting, rung_name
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
    links: dict[RungSetting, list[float]]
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
        labels = rungs_between(*stockfish.range_of("UCI_Elo"))
        self._below: list[Rung] = [label for label in reversed(labels) if label < ORIGIN]
        above: list[Rung] = [label for label in labels if label > ORIGIN]
        self._branches: list[list[Rung]] = [self._below, above, [*NODE_RUNGS]]
        self._labels = labels
        name = slug(stockfish.name)
        book = hashing.of_file(shipped_file(BALANCED))
        made_by = f"{stockfish.sha256[:12]}-{code.of_refereeing()}-{book[:8]}"
        self._cache = Store(cache_folder() / "ladders" / f"{name}-{made_by}")
        shipped = SHIPPED / f"{name}.json"
        self._shipped = (
            parse(Measurements, shipped.read_bytes(), shipped).links if shipped.exists() else {}
        )

    def route(self, rung: Rung) -> list[Rung]:
        """The rungs from the origin to `rung`. Refuses one that this Stockfish lacks."""
        for branch in self._branches:
            rungs = [ORIGIN, *branch]
            if rung in rungs:
                return rungs[: rungs.index(rung) + 1]
        raise InputError(
            f"{rung} is not a rung of {self.stockfish.name}'s ladder. "
            f"Choose from {', '.join(map(str, self._labels))}, or one such as nodes=4000."
        )

    def up_to(self, highest: Rung) -> list[Rung]:
        """The rungs that a rating may move along, lowest first."""
        if isinstance(highest, int):
            return [label for label in self._labels if label <= highest]
        return [*reversed(self._below), *self.route(highest)]

    def chain(self, rung: Rung, pairs: int | None = None) -> Chain:
        """The links from the origin to `rung`, each measured first if it has under `pairs`."""
        links = []
        for neighbour, each in pairwise(self.route(rung)):
            known = self._link(each)
            if not known or sum(known) < (pairs or 0):
                known = self._play(each, neighbour, pairs or LINK_PAIRS)
            gap = elo.difference(known)
            links.append(Link(each, round(gap.elo, 1), round(gap.error, 1)))
        return tuple(links)

    def anchors(self) -> dict[Rung, Anchor]:
        """The rungs that are placed already, lowest first."""
        placed = [Anchor(ORIGIN, ORIGIN, ())]
        for branch in self._branches:
            placed += [
                Anchor(rung, ORIGIN, self.chain(rung)) for rung in takewhile(self._link, branch)
            ]
        return {anchor.rung: anchor for anchor in sorted(placed, key=lambda each: each.place)}

    def measurements(self) -> Measurements:
        rungs = [rung for branch in self._branches for rung in branch]
        return self._document({rung: link for rung in rungs if (link := self._link(rung))})

    def _link(self, rung: Rung) -> list[float] | None:
        content = self._cache.read(f"{rung}.json")
        name = self._cache.name_of(f"{rung}.json")
        cached = parse(Measurements, content, name).links if content else {}
        return max(self._shipped.get(rung, []), cached.get(rung, []), key=sum) or None

    def _play(self, rung: Rung, neighbour: Rung, pairs: int) -> list[float]:
        # Weakened play is random, so new games add to the shipped ones. At fixed nodes they would
        # only repeat them.
        kept = self._shipped.get(rung, []) if isinstance(rung, int) else []
        had = round(sum(kept))
        pairs = max(pairs - had, 1)
        note(
            f"Placing {self.stockfish.name} at {rung_name(rung)}: {pairs} {'more ' * bool(had)}"
            f"pairs against {rung_name(neighbour)}."
        )
        sides = rung_entrant(self.stockfish, rung), rung_entrant(self.stockfish, neighbour)
        seed = rung + had if isinstance(rung, int) else NODE_RUNGS[rung] + 1
        settings = MatchSettings(pairs=pairs, seed=seed, threads=self._threads)
        games = self._cache.local(f"{rung}-after-{had}.pgn" if had else f"{rung}.pgn")
        while True:
            try:
                _, path = play_match(*sides, settings, games, cluster=self._cluster)
                break
            except BusyError:
                # Another process is playing this very link, and its games will serve us too.
                time.sleep(1)
        played = Scorecard(PairedGames(read(path)).pairs).evidence
        link = [old + new for old, new in zip_longest(kept, played, fillvalue=0)]
        self._cache.write(f"{rung}.json", self._document({rung: link}).to_json())
        return link

    def _document(self, links: dict[Rung, list[float]]) -> Measurements:
        stockfish = self.stockfish
        return Measurements(stockfish=stockfish.name, sha256=stockfish.sha256, links=links)
