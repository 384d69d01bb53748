"""Proving a campaign's setup for free, and forecasting what it could find."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from delegate.harness.campaigns import improving, testing
from delegate.harness.campaigns.improving import Improving
from delegate.harness.campaigns.leader import DEFAULT_HOURS, Budgets, Subject
from delegate.harness.gate import checks
from delegate.harness.orders import rehearsal
from delegate.harness.orders.control import RunFlags
from delegate.harness.state.log import Viewer
from delegate.harness.state.repository import Repository
from delegate.runtime.errors import DelegateError


def rehearse(
    repository: Repository, subject: Subject, budgets: Budgets, flags: RunFlags, viewer: Viewer
) -> dict[str, Any]:
    hours, aim = budgets.hours or DEFAULT_HOURS, subject.aim
    brief = aim.brief if isinstance(aim, Improving) else subject.brief
    # The script changes no file, and only the calibration below need measure anything.
    brief = replace(brief, settings=brief.settings.model_copy(update={"metric": None}))
    with rehearsal.rehearsing(
        repository, repository.root / subject.path, flags, viewer, brief
    ) as held:
        if held.log.run.outcome != "landed":
            raise DelegateError(f"The rehearsal failed. {held.log.run.status.reason}")
        if not isinstance(aim, Improving):
            standing = testing.standing_in(held.space.repository.root, Path(subject.path).stem)
            known = {
                each.id: testing.seconds_for(each) for each in standing.predictions if each.is_open
            }
            fitting = [
                key
                for key, seconds in known.items()
                if seconds <= 3600 * hours * testing.STUDY_SHARE
            ]
            return {
                "ideas": max(
                    int(3600 * hours / (improving.AGENT_SECONDS + max(known.values(), default=0))),
                    1,
                ),
                "open": fitting,
            }
        try:
            calibration = improving.calibrate(held, aim.claim, held.log.run.base)
        finally:
            checks.remove_clean_checkouts(held.space)
    ahead = improving.outlook(aim.claim, calibration, hours, budgets.jobs)
    return {
        "ideas": min(ahead.ideas, budgets.ideas or ahead.ideas),
        "smallest_gain": ahead.smallest_gain,
        "unit": aim.claim.unit,
        "most_pairs": ahead.largest_look,
        **calibration.model_dump(),
    }
