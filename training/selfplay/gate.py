"""The gate: a candidate plays the champion until a sequential test decides, or up to a cap."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from delegate.runtime.output import note
from delegate.runtime.store import Store
from training.arena.match import MatchSettings, play_match
from training.arena.play.entrants import Entrant, enter
from training.arena.rate import RateSettings, rate
from training.arena.results.match_result import MatchResult, SprtResult
from training.arena.results.pgn import OtherTermsError
from training.arena.results.rating import Rating
from training.selfplay.settings import SelfplaySettings

PGN = "games.pgn"

T = TypeVar("T")


def promotes(test: SprtResult | None) -> bool:
    """Only the test's own word will do: a good score at the cap is how equal networks get in."""
    return test is not None and test.accepted == "H1"


def can_be_passed(gate: MatchSettings, openings: int) -> bool:
    """By a candidate that wins every game. An opening that comes again repeats its games."""
    pairs = min(gate.pairs or openings, openings)
    return gate.test is not None and gate.test.accepted([0, 0, 0, 0, pairs]) == "H1"


def competitor(checkpoint: str, name: str, settings: SelfplaySettings) -> Entrant:
    return replace(enter(checkpoint, settings.competitor()), name=name)


def play_gate(
    place: Store,
    candidate: Entrant,
    champion: Entrant,
    settings: SelfplaySettings,
    used_openings: int,
    cluster: str | None,
) -> MatchResult:
    """Past the openings of earlier gates, so that champions are not picked for those alone."""
    play = partial(play_match, used_openings=used_openings, cluster=cluster)
    return _played(place, partial(play, candidate, champion, settings.gate()))


def rate_champion(
    place: Store, champion: Entrant, settings: RateSettings, cluster: str | None
) -> Rating:
    """On games of its own: a gate's score is too high for those who pass, as luck helped them."""
    return _played(place, partial(rate, champion, settings, cluster=cluster))


def _played(place: Store, play: Callable[[Path], tuple[T, Path]]) -> T:
    """Games that were begun with other settings, as against another anchor, are set aside."""
    with place.staged() as folder:
        try:
            return play(folder / PGN)[0]
        except OtherTermsError:
            aside = f"abandoned-{len(list(folder.iterdir()))}.pgn"
            note(f"The settings have changed. The games so far go to {place.name_of(aside)}.")
            (folder / PGN).rename(folder / aside)
            return play(folder / PGN)[0]
