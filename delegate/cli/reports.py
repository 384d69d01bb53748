"""`ls`, `show` and `logs`. They load no settings, so that they answer at once."""

import json as json_lines
import math
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from delegate.harness.state import overview, transcript
from delegate.harness.state.repository import Repository
from delegate.harness.terms.names import name_of
from delegate.runtime import output
from delegate.runtime.errors import FormatError
from delegate.runtime.output import JsonFlag

RunName = Annotated[str, typer.Argument(metavar="NAME", help="A run's name, or its brief's path.")]


def ls(json: JsonFlag = False) -> None:
    """List the runs, oldest first."""
    repository, unreadable = Repository.around(Path.cwd()), []
    runs: list[dict[str, Any]] = []
    for name in repository.names():
        try:
            runs += overview.describe_all(repository, name)
        except FormatError as error:
            unreadable.append(str(error))
    runs.sort(key=lambda run: run["started"] or math.inf)
    if json:
        output.show_json(runs)
    elif runs:
        output.show(runs_table(runs))
    elif not unreadable:
        output.show("No runs yet. Start one with: delegate run briefs/NAME.md")
    if unreadable:
        raise FormatError("\n".join(unreadable))


def show(name: RunName, json: JsonFlag = False) -> None:
    """Show a run: its state, its history, its summary and the next step."""
    repository = Repository.around(Path.cwd())
    if (run := overview.describe_name(repository, name_of(name))) and run["run"] is None:
        return output.show_json(run) if json else output.show(account(run))
    journal = repository.find(name)
    run, text = overview.describe(repository, journal), overview.summary_text(repository, journal)
    history = [{"at": r.updated, "state": r.outcome or r.phase} for r in journal.history()]
    if json:
        return output.show_json({**run, "history": history, "summary_text": text})
    steps = " > ".join(str(step["state"]) for step in history)
    return output.show("\n".join(filter(None, [text, f"History: {steps}", account(run)])))


def logs(
    name: RunName,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing until the run ends.")
    ] = False,
    json: JsonFlag = False,
) -> None:
    """Print what the agent and the harness did. With --json, one object a line."""
    repository = Repository.around(Path.cwd())
    journal = repository.find(name)
    lock = repository.run_lock(journal.run.name)

    def is_going() -> bool:
        return follow and bool(lock.holder())

    journals = [*repository.runs_of(journal.run.name)][::-1]
    for each in journals:
        if len(journals) > 1 and not json:
            output.show(f"Run {each.run.number} of {each.run.name}")
        may_grow = is_going if each is journals[-1] else lambda: False
        for entry in transcript.entries(each.folder, may_grow):
            if json:
                print(json_lines.dumps(entry._asdict() | {"run": each.run.number}), flush=True)
            else:
                output.show(line_of(entry))


def account(run: dict[str, Any]) -> str:
    """How a run stands, and what to do about it."""
    is_known = run["state"] == "landed" and run["commit"]
    where = f" on {run['branch']} as {run['commit'][:10]}" if is_known else ""
    spent = (
        f"time {_time(run)}, cost {output.dollars(run['cost'], run['cost_is_estimate'])}, "
        f"tokens {run['tokens']:,}, resumes {run['resumes']}"
    )
    lines = [
        f"{run['name']}: {run['state']}{where} ({spent})",
        run["reason"],
        run["state"] != "failed" and run["measured"],
        *run["warnings"],
        run["summary"] and f"Summary: {run['summary']}",
        run["next"],
    ]
    return "\n".join(filter(None, lines))


def line_of(entry: transcript.TranscriptLine) -> str:
    """An entry with its later lines indented, so that none can pass for another entry."""
    head = f"{time.strftime('%H:%M:%S', time.localtime(entry.at))} {entry.kind:8}"
    return head + output.plain(entry.text).rstrip().replace("\n", "\n" + " " * len(head))


def runs_table(runs: list[dict[str, Any]]) -> str:
    table = output.table(
        [["NAME", "STATE", "STARTED", "TIME", "COST", "RESUMES"], *map(_row, runs)]
    )
    telling = (run for run in runs if run["state"] in ("waiting", "proposed"))
    return "\n".join([table, *(f"{run['name']}: {run['reason']}" for run in telling)])


def _row(run: dict[str, Any]) -> list[str]:
    started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run["started"]))
    spent = [_time(run), output.dollars(run["cost"], run["cost_is_estimate"]), str(run["resumes"])]
    name = f"{run['name']} (run {run['run']})" if (run["run"] or 1) > 1 else run["name"]
    return [name, run["state"], started if run["started"] else "", *spent]


def _time(run: dict[str, Any]) -> str:
    return output.duration(run["elapsed_minutes"] * 60)
