"""Autoeval's settings, and how the workers of one run come to share them."""

from typing import Any

from pydantic import ConfigDict, Field

from delegate.runtime.errors import InputError
from delegate.runtime.settings import S, Settings, validated
from training.arena.entrants import SideSettings, stockfish_at
from training.arena.ladder import Ladder
from training.arena.ledger import Ledger, Plan
from training.arena.openings import load_book
from training.arena.rate import RateSettings

OWN_TO_A_WORKER = {"device", "batch", "cache", "threads", "stockfish", "max_faults", "hang_seconds"}
"""Settings that change where and how fast games are played, and not how they go."""
UNSTATED = {"settle": 0}
"""How games went under a plan that is older than these settings."""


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
    ledger: Ledger, side: SideSettings, rating: RateSettings, settings: AutoevalSettings
) -> tuple[Plan, SideSettings, RateSettings]:
    """The run's plan, and these settings filled in from it. One that contradicts it is refused."""
    plan = ledger.plan() or ledger.propose(_plan(side, rating, settings))
    source = ledger.store.name_of("plan.json")
    agreed = _terms(plan)

    def filled(given: S) -> S:
        model = type(given)
        planned = {key: value for key, value in agreed.items() if key in model.model_fields}
        return validated(model, planned | given.model_dump(exclude_unset=True), source)

    side, rating = filled(side), filled(rating)
    wanted = _terms(_plan(side, rating, filled(settings)))
    # A book may lie elsewhere on this machine. It is compared by its openings.
    if changed := [key for key in agreed if key != "book" and wanted.get(key) != agreed[key]]:
        changes = "".join(f"  {key}: {agreed[key]} -> {wanted.get(key)}\n" for key in changed)
        raise InputError(
            f"{source} rates this run on other terms, and its ratings would not compare:\n{changes}"
            f"Leave those settings out, or move {ledger.store} away to start again."
        )
    return plan, side, rating


def _terms(plan: Plan) -> dict[str, Any]:
    return UNSTATED | plan.settings | plan.model_dump(exclude={"format", "settings"})


def _plan(side: SideSettings, rating: RateSettings, settings: AutoevalSettings) -> Plan:
    """Refuses what cannot be carried out, which must not bind the workers that come later."""
    if rating.rung is not None:
        Ladder(stockfish_at(rating.stockfish), rating.threads).chain(rating.rung)
    return Plan(
        scale=rating.scale(),
        openings=load_book(rating.book, rating.book_plies, rating.seed).description,
        promising=settings.promising,
        deeper=settings.deeper,
        settings={
            **side.model_dump(mode="json", exclude=OWN_TO_A_WORKER),
            **rating.model_dump(mode="json", exclude=OWN_TO_A_WORKER),
            "book": rating.book and str(rating.book.absolute()),
        },
    )
