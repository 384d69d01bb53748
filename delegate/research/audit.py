"""The audit: every check of a study that needs neither the store nor any training."""

import gzip
import math
import tempfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from delegate.research.evidence import Study
from delegate.research.history import History
from delegate.research.integrity import load_study
from delegate.research.layout import REPORT, folder_of
from delegate.research.power import CONFIDENCE, Power
from delegate.research.records import Done
from delegate.research.report import verdict_row
from delegate.research.steps import kinds
from delegate.runtime.errors import DelegateError, SetupError

TOLERANCE = 1e-3
"""Another machine's arithmetic may tip the rounding of a recomputed figure."""


@dataclass(frozen=True)
class Audit:
    study: Study
    recomputed: list[str]
    """The metrics that were computed again from saved games."""
    reported: list[str]
    """The metrics that are taken on the records' word."""
    report_is_current: bool
    notes: list[str]

    @property
    def problems(self) -> list[str]:
        stale = (
            f"{folder_of(self.study.id)}/{REPORT} does not state the verdicts that the records "
            f"give. Run `delegate study report {self.study.id}`."
        )
        return self.study.problems + [stale] * (not self.report_is_current)

    @property
    def passed(self) -> bool:
        return not self.problems


def audit(root: Path, study: str, history: History) -> Audit:
    found, folder = load_study(root, study, history), root / folder_of(study)
    problems = [*found.problems, *_rule_problems(found)]
    designs = {each.hash: each.design for each in found.registrations}
    recomputed, reported, seen = set[str](), set[str](), set[str]()
    for record in found.records if not problems else ():
        for name, done in record.steps.items():
            again: dict[str, float] = {}
            if done.games:
                if (replay := done.model_dump_json()) in seen:
                    continue
                seen.add(replay)
                kind = designs[record.registration].arms[record.arm].get(name, {}).get("kind")
                again, faults = _replay(folder, str(kind), done)
                problems += [f"{folder_of(study)}/{done.games.path}: {fault}" for fault in faults]
            recomputed |= {f"{name}.{metric}" for metric in again}
            reported |= {f"{name}.{metric}" for metric in done.metrics.keys() - again.keys()}

    found = replace(found, problems=problems)
    if not problems:
        tested = {test.metric for design in designs.values() for test in design.tests}
        reported |= tested - recomputed if found.records else set()
    notes = ["This clone is shallow, so older history was not checked."] * bool(history.cut_at)
    return Audit(found, sorted(recomputed), sorted(reported), _is_reported(found, folder), notes)


def _rule_problems(study: Study) -> Iterator[str]:
    for each in study.registrations:
        design = each.design
        critical = Power(design.unit, len(design.seeds), len(design.tests)).critical
        if each.rule.confidence != CONFIDENCE or not math.isclose(
            each.rule.critical, critical, rel_tol=1e-6
        ):
            yield f"Registration {each.number} of {study.id} has a rule that its design does not."


def _replay(folder: Path, kind: str, done: Done) -> tuple[dict[str, float], list[str]]:
    """The metrics that the games give, and how they differ from the record's."""
    assert done.games
    if kind not in kinds():
        raise SetupError(f"Games of `{kind}` steps need the package that offers them. Install it.")
    with tempfile.TemporaryDirectory() as scratch:
        unpacked = Path(scratch, Path(done.games.path).stem)
        try:
            unpacked.write_bytes(gzip.decompress((folder / done.games.path).read_bytes()))
            again = dict(kinds()[kind].load().recompute(unpacked))
        except (DelegateError, gzip.BadGzipFile, EOFError, zlib.error) as error:
            return {}, [str(error).replace(str(unpacked), "the games")]
    return again, [
        f"the games give {metric} = {value:g}, and the record says {done.metrics[metric]:g}."
        for metric, value in again.items()
        if metric in done.metrics
        and not math.isclose(value, done.metrics[metric], rel_tol=TOLERANCE)
    ]


def _is_reported(study: Study, folder: Path) -> bool:
    """Whether the report states the verdicts that the records give."""
    rows = [verdict_row(f) for run in study.runs if run.state == "finished" for f in run.findings]
    path = folder / REPORT
    text = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    return all(row in text for row in rows)
