"""The `command` step: a shell line that prints a JSON object of metrics last."""

import json
import math
import os
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import Field, JsonValue, model_validator

from delegate.research.steps import ANYTHING, Input, Job, Result, Step
from delegate.runtime import hashing
from delegate.runtime.errors import DelegateError
from delegate.runtime.processes import Finished, Place, run_to_end, tail
from delegate.runtime.processes.printed import end_of, last_object
from delegate.runtime.settings import nearest
from delegate.runtime.store import Store, is_url

MAX_METRICS = 1000
STDOUT, STDERR = "stdout.log", "stderr.log"
"""The logs, beside `out`. They are separate so that a late warning cannot hide the metrics."""


class CommandStep(Step):
    """A shell line whose standard output ends with a JSON object of metrics, of up to 1 MB.

    It gets `DELEGATE_ARM` and `DELEGATE_SEED`; `DELEGATE_PARAMS` and `DELEGATE_INPUTS`, as JSON;
    `DELEGATE_OUT`, a folder for what it makes, which survives an interruption; and
    `DELEGATE_PILOT`, which is `1` in a pilot. Nothing that it starts outlives it.
    """

    makes = ANYTHING

    run_line: str = Field(alias="run", pattern=r"^[^\x00]*[^\s\x00][^\x00]*$")
    """A shell line, started in the repository's root."""
    params: dict[str, JsonValue] = Field(default_factory=dict)
    """What `DELEGATE_PARAMS` holds. Every other key of the step is added to it."""
    inputs: list[str] | None = None
    """The steps, files and folders that it reads. By default, every step before it."""
    shared: bool = False
    """Run it once for all arms that give it the same settings, and do not tell it the arm."""
    timeout_minutes: float | None = Field(None, gt=0, le=1e6)
    """Fail the cell after this long."""
    describe: str | None = Field(None, max_length=200)
    """A few words on its scale, to stand beside the verdicts."""

    @model_validator(mode="before")
    @classmethod
    def _gather_params(cls, values: dict[str, Any]) -> dict[str, Any]:
        own = {field.alias or name for name, field in cls.model_fields.items()}
        extra = {key: value for key, value in values.items() if key not in own}
        for key in extra:
            if guess := nearest(key, own - {*values}):
                raise ValueError(
                    f"{key}: did you mean `{guess}`? If it is a parameter, write `params.{key}`."
                )
        if not isinstance(params := values.get("params", {}), dict):
            raise ValueError("params: write a table, such as { rate = 0.1 }.")
        for key in extra.keys() & params.keys():
            raise ValueError(f"{key}: it is also given as `params.{key}`. Write it one way.")
        return {key: values[key] for key in own & {*values}} | {"params": params | extra}

    def sources(self, earlier: Sequence[str]) -> list[Input]:
        return [Input("inputs", text) for text in (earlier if self.inputs is None else self.inputs)]

    def sees_arm(self) -> bool:
        return not self.shared

    def is_intact(self, out: Path, artifacts: Mapping[str, str]) -> bool:
        return "out" not in artifacts or hashing.of_path(out) == artifacts["out"]

    def extent(self) -> str | None:
        return self.describe

    def run(self, job: Job) -> Result:
        """The command gets real folders for what the store holds, even if that is a bucket."""
        with ExitStack() as stack:
            inputs = dict(job.inputs)
            for text, location in job.inputs.items():
                if is_url(location) and not is_url(text):
                    inputs[text] = str(stack.enter_context(Store(location).fetched()))
            out = stack.enter_context((job.out / "..").staged()) / "out"
            out.mkdir(exist_ok=True)
            variables = os.environ | self.variables(job, inputs, out)
            place = Place(job.root, variables, secrets.token_hex(8))
            log, printed = out.with_name(STDERR), out.with_name(STDOUT)
            ended = run_to_end(self.command, place, log, self.time_limit, printed)
            return self.result_of(ended, out)

    @property
    def command(self) -> list[str]:
        return ["sh", "-c", self.run_line]

    @property
    def time_limit(self) -> float:
        return 60 * (self.timeout_minutes or math.inf)

    def variables(self, job: Job, inputs: Mapping[str, str], out: Path) -> dict[str, str]:
        return {
            "PWD": str(job.root),
            "DELEGATE_ARM": "" if self.shared else job.arm,
            "DELEGATE_SEED": str(job.seed),
            "DELEGATE_PARAMS": json.dumps(self.params),
            "DELEGATE_INPUTS": json.dumps(inputs),
            "DELEGATE_OUT": str(out),
            "DELEGATE_PILOT": "1" if job.pilot else "",
        }

    def result_of(self, ended: Finished, out: Path) -> Result:
        printed = out.with_name(STDOUT)
        if ended.code != 0:
            how = "ran out of time" if ended.code is None else f"exited with {ended.code}"
            said = ended.output or tail(printed, 0)
            raise DelegateError(f"the command {how}.\n{said}".strip())
        made = {"out": hashing.of_path(out)} if any(out.iterdir()) else {}
        return Result(metrics_in(end_of(printed)), made)


def metrics_in(output: str) -> dict[str, float]:
    """The numbers of the object that is printed last. Those of an inner one get dotted names."""
    with suppress(RecursionError, OverflowError):
        values = last_object(output)
        if values is not None and len(metrics := dict(_numbers(values))) <= MAX_METRICS:
            return metrics
    line = output.splitlines()[-1] if output else ""
    raise DelegateError(
        f"the command's last line of output must be a JSON object of up to {MAX_METRICS:,} "
        f'metrics, such as {{"score": 1.5}}, and it was {line!r:.200}.'
    )


def _numbers(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _numbers(value, f"{prefix}{key}.")
        elif isinstance(value, int | float):
            yield prefix + key, float(value)
