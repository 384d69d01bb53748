"""Validating and forecasting a study, without running or writing anything."""

import json
from dataclasses import replace

from delegate.research.actions.register import (
    changes_since,
    read_study,
)
from delegate.research.checkout import Checkout
from delegate.research.execution.readiness import cache_for, ready_versions
from delegate.research.forecasting.forecast import Forecast, forecast
from delegate.research.planning.draft import load_draft
from delegate.research.planning.registered import registered_graph, why_not_as_registered
from delegate.runtime.changes import change_lines
from delegate.runtime.errors import SetupError


def check_study(checkout: Checkout, study: str) -> Forecast:
    """A missing tool is only a warning here, since the study may be meant for another machine."""
    draft, warnings = load_draft(checkout, study), []
    if draft.definition.pilot:
        draft.pilot_graph()  # Making it checks its settings.
    for latest in read_study(checkout, study).registrations[-1:]:
        if changes := changes_since(latest, draft):
            warnings.append(f"It has changed since registration: {'; '.join(changes)}")
        elif fault := why_not_as_registered(latest, draft):
            warnings.append(f"It cannot run as it was registered. {fault}")
        else:
            registered = registered_graph(latest, draft)
            was, now = {"arms": registered.filled()}, {"arms": draft.graph.filled()}
            if newer := change_lines(was, now, json.dumps):
                warnings.append(
                    "Defaults have changed since registration. The study keeps the values that it "
                    f"was registered with: {'; '.join(newer)}"
                )
            draft = replace(draft, graph=registered)
    try:
        cache = cache_for(draft, draft.graph, ready_versions(draft, draft.graph))
    except SetupError as error:
        cache = None
        warnings.insert(0, f"It cannot run here. {error}")
    if draft.definition.not_run:
        warnings.append(f"It is marked as not run: {draft.definition.not_run}")
    foreseen = forecast(draft, cache)
    return replace(foreseen, warnings=foreseen.warnings + warnings)
