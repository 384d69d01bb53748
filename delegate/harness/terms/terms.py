"""All that binds a run, from the repository, the brief and the flags."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from delegate.harness import config
from delegate.harness.config import OPENCODE, Config, Limits, Price, Staffed
from delegate.harness.terms.brief import Brief
from delegate.harness.terms.guards import Bounds
from delegate.harness.terms.names import CAMPAIGN_PAGES, SUMMARIES


class Staff(NamedTuple):
    agent: str
    model: str | None


@dataclass(frozen=True)
class Terms:
    brief: Brief
    config: Config
    author: Staff
    reviewer: Staff
    limits: Limits
    checks: list[str]
    bounds: Bounds
    shared: Mapping[str, Path]
    """What each link under `.shared/` points to."""
    is_rehearsal: bool = False


def terms_of(
    brief: Brief,
    path: str,
    settings: Config,
    shared: Mapping[str, Path],
    flagged: tuple[str | None, str | None],
    limits: Mapping[str, float],
    is_rehearsal: bool = False,
) -> Terms:
    """`flagged`, an agent and a model, and `limits` come from flags, which outrank the rest."""
    own = brief.settings
    ours = [config.FILE, path, f"{SUMMARIES}/*.md", CAMPAIGN_PAGES]
    protected = [*ours, *settings.protected, *own.protected]
    inside = [each for each in dict.fromkeys(protected) if not Path(each).is_absolute()]
    bound = Limits.model_validate({**settings.limits.given(), **own.limits.given(), **limits})
    if "check_minutes" not in bound.given():
        bound = bound.model_copy(update={"check_minutes": min(bound.check_minutes, bound.minutes)})
    author, reviewer = staff_of(settings, own, flagged)
    if is_rehearsal:  # One script plays both, for nothing.
        reviewer, settings = (
            author,
            settings.model_copy(update={"prices": {"*": Price(input=0, output=0)}}),
        )
    return Terms(
        brief=brief,
        config=settings,
        author=author,
        reviewer=reviewer,
        limits=bound,
        checks=list(dict.fromkeys([*settings.checks, *own.checks])),
        bounds=Bounds(inside, own.scope),
        shared=shared,
        is_rehearsal=is_rehearsal,
    )


def staff_of(
    settings: Staffed, own: Staffed, flagged: tuple[str | None, str | None]
) -> tuple[Staff, Staff]:
    """The author and the reviewer."""
    author = _laid_over(
        Staff(OPENCODE, None), (settings.agent, settings.model), (own.agent, own.model), flagged
    )
    reviews = ((each.review_agent, each.review_model) for each in (settings, own))
    return author, _laid_over(author, *reviews)


def _laid_over(staff: Staff, *layers: tuple[str | None, str | None]) -> Staff:
    """A model belongs to its agent, and so goes when a later layer names another."""
    for agent, model in layers:
        if agent and agent != staff.agent:
            staff = Staff(agent, None)
        staff = Staff(staff.agent, model or staff.model)
    return staff
