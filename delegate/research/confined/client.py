"""The harness's side of a worker: starting one, and validating what it answers."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from delegate.research.confined.confinement import Confinement
from delegate.research.confined.messages import MAX_BYTES, WorkerAnswer, WorkerFault, WorkerRequest
from delegate.research.site import StepError
from delegate.runtime.errors import DelegateError, InputError, SetupError, StoreError
from delegate.runtime.processes import run_to_end

MODULE = "delegate.research.confined.worker"
"""Older commits are asked under this name, so it stays."""
SECONDS_TO_ANSWER = 600

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Worker:
    confinement: Confinement
    is_the_candidates: bool
    """Whether the repository has an installation of its own, whose steps may differ from ours."""
    program: Sequence[str]

    @classmethod
    def of(cls, confinement: Confinement) -> "Worker":
        folder = confinement.folder
        if not os.path.lexists(folder / ".venv/bin/delegate"):
            return cls(confinement, False, [sys.executable, "-P", "-m", MODULE])
        research = folder / "delegate" / "research"
        has_none = os.path.lexists(research) and not os.path.lexists(research / "confined")
        script = [str(Path(__file__).with_name("first_release.py"))] if has_none else ["-m", MODULE]
        return cls(confinement, True, [str(folder / ".venv/bin/python"), "-P", *script])

    def ask(
        self,
        task: Literal["resolve", "examine", "run"],
        items: list[dict[str, Any]],
        model: type[M],
        seconds: float = SECONDS_TO_ANSWER,
        readable: Sequence[Path] = (),
        writable: Sequence[Path] = (),
        log: Path | None = None,
        relay: Callable[[str], None] | None = None,
    ) -> list[M]:
        with TemporaryDirectory(prefix="delegate-worker-") as name:
            scratch = Path(name).resolve()
            request, printed = scratch / "request.json", scratch / "answer.json"
            request.write_text(WorkerRequest(task=task, items=items).model_dump_json())
            command = [*self.program, str(request)]
            with self.confinement.place([request, *readable], writable) as place:
                ended = run_to_end(command, place, log or scratch / "log", seconds, printed, relay)
            if ended.code != 0:
                how = "ran out of time" if ended.code is None else f"exited with {ended.code}"
                raise InputError(f"The worker for the study's steps {how}.\n{ended.output}".strip())
            return _parse(printed, model, len(items))


def error_of(fault: WorkerFault) -> DelegateError:
    errors = {"study": InputError, "machine": SetupError, "store": StoreError, "step": StepError}
    return errors[fault.blames](fault.message)


def _parse(printed: Path, model: type[M], count: int) -> list[M]:
    nonsense = "The worker for the study's steps gave an invalid answer"
    if printed.stat().st_size > MAX_BYTES:
        raise InputError(f"{nonsense}: it is too long.")
    try:
        values = json.loads(printed.read_bytes().strip().rpartition(b"\n")[2])
        answer = WorkerAnswer[model].model_validate(values)  # type: ignore[valid-type]
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{nonsense}: {where!r:.200}: {first['msg']}.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{nonsense}: its last line is not JSON.") from error
    if answer.fault:
        raise error_of(answer.fault)
    if len(answer.items) != count:
        raise InputError(f"{nonsense}: {len(answer.items)} items for {count}.")
    return answer.items
