"""Autoeval's settings, and how the workers of one run come to share them."""

from typing import Any

from pydantic import ConfigDict, Field

from delegate.runtime.changes import change_lines
from delegate.runtime.errors import InputError
from delegate.runtime.settings import S, Settings, former_values, validated
from engine.settings import SearchSettings
from training.arena.autoeval.ledger import RatingLedger, RatingTerms
from training.arena.ladder import Ladder
from training.arena.play.entrants import stockfish_at
from training.arena.play.openings import book_file, load_book
from training.arena.play.side import SideSettings
from training.arena.rate import RateSettings
from training.data.downloads import is_pipe

OWN_TO_A_WORKER = {"device", "batch", "cache", "threads", "stockfish", "max_faults", "hang_seconds"}
"""Settings that change where and how fast games are played, and not how they go."""


class AutoevalSettings(Settings):
    model_config = ConfigDict(title="Autoeval")

    watch: bool = False
    """Go on rating new checkpoints until training has ended."""
    promising: int = Field(2, ge=0)
    """How many of the highest-rated checkpoints get a deeper evaluation."""
    deeper: int = Field(5, ge=2, le=1000)
    """How many times as long they then search."""
    attempts: int = Field(3, ge=1)
    """How often this worker tries a checkpoint that keeps failing."""
    lease_seconds: float = Field(60, ge=0.5, le=86_400)
    """How long a dead worker's checkpoint waits before another worker takes it."""
    poll_seconds: float = Field(5, gt=0, le=86_400)
    """The pause before looking again for work."""


def agree(
    ledger: RatingLedger, side: SideSettings, rating: RateSettings, settings: AutoevalSettings
) -> tuple[RatingTerms, SideSettings, RateSettings]:
    """The run's plan, and these settings filled in from it. One that contradicts it is refused."""
    plan = ledger.plan() or ledger.propose(_plan(side, rating, settings))
    source = ledger.store.name_of("plan.json")
    # A plan that is older than a setting was carried out at its former value, or else its default.
    agreed = _shared(SideSettings(), RateSettings()) | former_values(SearchSettings) | _terms(plan)

    def filled(given: S) -> S:
        model = type(given)
        planned = {key: value for key, value in agreed.items() if key in model.model_fields}
        return validated(model, planned | given.model_dump(exclude_unset=True), source)

    side, rating = filled(side), filled(rating)
    wanted = _terms(_plan(side, rating, filled(settings)))
    # A book may lie elsewhere on this machine. It is compared by its openings.
    if changes := change_lines(agreed, wanted | {"book": agreed["book"]}):
        heading = f"{source} rates this run with other settings, and its ratings would not compare:"
        raise InputError(
            "\n  ".join([heading, *changes])
            + f"\nLeave those settings out, or move {ledger.store} away to start again."
        )
    return plan, side, rating


def _terms(plan: RatingTerms) -> dict[str, Any]:
    return plan.settings | plan.model_dump(exclude={"format", "settings"})


def _plan(side: SideSettings, rating: RateSettings, settings: AutoevalSettings) -> RatingTerms:
    """Raises if the plan cannot be carried out, so that a bad one is never stored."""
    if rating.rung is not None:
        Ladder(stockfish_at(rating.stockfish), rating.threads).chain(rating.rung)
    return RatingTerms(
        scale=rating.scale(),
        openings=load_book(rating.book, rating.book_plies, rating.seed, 1).description,
        promising=settings.promising,
        deeper=settings.deeper,
        settings=_shared(side, rating),
    )


def _shared(side: SideSettings, rating: RateSettings) -> dict[str, Any]:
    file = book_file(rating.book)
    if file and is_pipe(file):
        raise InputError("--book: other workers could not read this pipe. Name a file.")
    return {
        **side.model_dump(mode="json", exclude=OWN_TO_A_WORKER),
        **rating.model_dump(mode="json", exclude=OWN_TO_A_WORKER),
        "book": str(file.absolute()) if file else rating.book and str(rating.book),
    }
