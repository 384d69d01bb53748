"""The gate: a candidate plays the champion until a sequential test decides, or up to a cap."""

from dataclasses import replace

from delegate.runtime.store import Store
from training.arena.entrants import Entrant, enter
from training.arena.match import play_match
from training.arena.rate import RateSettings, rate
from training.arena.rating import Rating
from training.arena.standing import MatchResult, SprtResult
from training.selfplay.settings import SelfplaySettings

PGN = "games.pgn"


def promotes(test: SprtResult | None) -> bool:
    """Only the test's own word will do: a good score at the cap is how equal networks get in."""
    return test is not None and test.accepted == "H1"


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
    """Past the openings of earlier gates, lest a line of champions be picked for those alone."""
    with place.staged() as folder:
        match, _ = play_match(
            candidate,
            champion,
            settings.gate(),
            folder / PGN,
            cluster=cluster,
            used_openings=used_openings,
        )
    return match


def rate_champion(
    place: Store, champion: Entrant, settings: RateSettings, cluster: str | None
) -> Rating:
    """On games of its own: a gate's score is too high for those who pass, as luck helped them."""
    with place.staged() as folder:
        rating, _ = rate(champion, settings, folder / PGN, cluster)
    return rating
