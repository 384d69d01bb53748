"""A step as a worker describes it, corrected by what the harness itself knows of its kind."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from delegate.research.confined.client import error_of
from delegate.research.confined.messages import Ran, StepDescription
from delegate.research.design.grid import StepTable
from delegate.research.site import StepError
from delegate.research.steps import Cost, Input, Kind, Result, Step, kinds
from delegate.runtime.errors import DelegateError

MAX_GAMES_BYTES = 1_000_000_000


class ReportedStep(Step):
    kind: str
    said: StepDescription
    known: type[Step] | None
    """The harness's own class for this kind."""
    twin: Step | None
    """The same step as that class reads it, less any new settings. None if it cannot."""

    @property
    def table(self) -> StepTable:
        return {"kind": self.kind, **self.said.settings}

    def filled_in(self) -> dict[str, Any]:
        return self.said.settings

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [Input(*each) for each in self.said.sources]

    def sees_arm(self) -> bool:
        return self.said.sees_arm

    def tools(self) -> Mapping[str, str]:
        return self.said.tools

    def require_ready(self) -> None:
        if self.said.unready:
            raise error_of(self.said.unready)

    def extent(self) -> str | None:
        return self.twin.extent() if self.twin else self.said.extent

    def cost(self, inputs: Mapping[str, Step]) -> Cost | None:
        twins = {text: getattr(step, "twin", None) or step for text, step in inputs.items()}
        return self.twin.cost(twins) if self.twin else None

    def spread(self, metric: str) -> tuple[float, float] | None:
        return self.twin.spread(metric) if self.twin else None

    def for_pilot(self) -> Mapping[str, Any]:
        smaller = self.twin.for_pilot() if self.twin else {}
        return {key: value for key, value in smaller.items() if key in self.said.settings}

    def depends_on_time(self) -> bool:
        return self.twin is None or self.twin.depends_on_time()

    def result_of(self, ran: Ran, out: Path) -> Result:
        """What may be recorded. Of a kind that plays games, that is what the games give."""
        games = out / ran.games if ran.games else None
        if games and not (games.is_file() and games.stat().st_size <= MAX_GAMES_BYTES):
            raise StepError(f"its games, {games.name}, are missing or too large.")
        result = Result(ran.metrics, ran.artifacts, games, ran.warnings, ran.settings)
        if self.known is None:
            return result
        if not self.known.plays_games():
            return replace(result, games=None)
        if games is None:
            raise StepError(f"a {self.kind} step is judged by its games, and it gave none.")
        try:
            metrics = self.known.recompute(games)
            artifacts = self.known.artifacts_of(games) or ran.artifacts
        except Exception as error:
            cause = str(error) if isinstance(error, DelegateError) else repr(error)
            raise StepError(cause.replace(str(games), "its games")) from error
        self._require_all_games(self.known, int(metrics.get("games", 0)))
        return replace(result, metrics=metrics, artifacts=artifacts)

    def _require_all_games(self, known: type[Step], played: int) -> None:
        """Without this check, a step could hand in only the games that went well."""
        step = self.twin or known.model_construct(**_known_settings(known, self.said))
        planned = step.planned_games
        if planned is None or played == planned or (step.may_stop_early() and played < planned):
            return
        raise StepError(f"it gave {played:,} games, and {planned} are registered.")


def reported(name: str, said: StepDescription) -> tuple[Kind, Step]:
    kind = Kind(name, said.target, None if said.code is None else tuple(said.code))
    facts: dict[str, Any] = {
        "metrics": said.metrics,
        "makes": said.makes,
        "reusable": said.reusable,
    }
    known = twin = None
    if ours := kinds().get(name):
        known = ours.load()
        code = ours.code and kind.code and tuple(dict.fromkeys([*ours.code, *kind.code]))
        kind = ours._replace(code=code or ours.code)
        if known.metrics is not None:
            added = {} if known.plays_games() else said.metrics or {}
            facts["metrics"] = {**added, **known.metrics}
        facts |= {"makes": known.makes, "reusable": known.reusable and said.reusable}
        twin = _twin(known, said)
    of_its_kind: type[ReportedStep] = type(
        "ReportedStep", (ReportedStep,), {"__module__": __name__, **facts}
    )
    return kind, of_its_kind.model_construct(kind=name, said=said, known=known, twin=twin)


def _twin(known: type[Step], said: StepDescription) -> Step | None:
    try:
        return known.model_validate(_known_settings(known, said))
    except (ValueError, DelegateError):
        return None


def _known_settings(known: type[Step], said: StepDescription) -> dict[str, Any]:
    keys = {field.alias or name for name, field in known.model_fields.items()}
    return {key: value for key, value in said.settings.items() if key in keys}
