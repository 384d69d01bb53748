"""All that binds a run, from the repository, the brief and the flags."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from delegate.harness import config
from delegate.harness.config import Config, Limits
from delegate.harness.terms.brief import Brief
from delegate.harness.terms.guards import Bounds
from delegate.harness.terms.names import SUMMARIES


@dataclass(frozen=True)
class Terms:
    brief: Brief
    config: Config
    model: str | None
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
    model: str | None,
    limits: Mapping[str, float],
    is_rehearsal: bool = False,
) -> Terms:
    """`model` and `limits` are those of flags, which outrank the brief's and the repository's."""
    own = brief.settings
    protected = [config.FILE, path, f"{SUMMARIES}/*.md", *settings.protected, *own.protected]
    inside = [each for each in dict.fromkeys(protected) if not Path(each).is_absolute()]
    bound = Limits.model_validate({**settings.limits.given(), **own.limits.given(), **limits})
    if "check_minutes" not in bound.given():
        bound = bound.model_copy(update={"check_minutes": min(bound.check_minutes, bound.minutes)})
    return Terms(
        brief=brief,
        config=settings,
        model=model or own.model or settings.model,
        limits=bound,
        checks=list(dict.fromkeys([*settings.checks, *own.checks])),
        bounds=Bounds(inside, own.scope),
        shared=shared,
        is_rehearsal=is_rehearsal,
    )
