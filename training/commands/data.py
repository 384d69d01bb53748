"""`delegate data`: label, import, merge and inspect datasets."""

from pathlib import Path
from typing import Annotated, Any

import typer

from delegate.cluster.pool import ClusterFlag
from delegate.runtime.output import JsonFlag, counted, duration, note, show, show_json, size, table
from delegate.runtime.processes.signals import save_on_sigterm
from delegate.runtime.settings import with_flags
from training.data.info import info, summary
from training.data.label import label
from training.data.merge import merge
from training.data.settings import OF_OWN_GAMES, OF_THE_PLAYER, ImportSettings, LabelSettings

app = typer.Typer(
    help="Label, import, merge and inspect datasets.", add_completion=False, no_args_is_help=True
)

DatasetArgument = Annotated[str, typer.Argument(help="The dataset's folder or s3:// URL.")]
OutFlag = Annotated[str, typer.Option(help="The folder or s3:// URL of the dataset to make.")]


@app.command("label")
@with_flags
def _label(
    dataset: DatasetArgument,
    settings: LabelSettings,
    cluster: ClusterFlag = None,
    json: JsonFlag = False,
) -> None:
    """Label positions with Stockfish. Run it again to continue, or with more to extend."""
    if settings.source:
        for key in sorted(OF_OWN_GAMES & settings.model_fields_set):
            note(f"warning: --{key.replace('_', '-')} has no effect with --source.")
    if not settings.player:
        for key in sorted(OF_THE_PLAYER & settings.model_fields_set):
            note(f"warning: --{key.replace('_', '-')} has no effect without --player.")
    if cluster and settings.workers:
        note("warning: --workers has no effect with --cluster, which has one for each CPU.")
    save_on_sigterm()
    _print(summary(label(dataset, settings, cluster)), json)


@app.command("import")
@with_flags
def _import(
    sources: Annotated[
        list[Path],
        typer.Argument(
            help="Lichess's .jsonl.zst or - for a pipe; or .npz files, or folders of .npy files."
        ),
    ],
    out: OutFlag,
    settings: ImportSettings,
    json: JsonFlag = False,
) -> None:
    """Import Lichess's evaluations, or arrays of planes. Run it again to continue."""
    from training.data.importing import import_files

    save_on_sigterm()
    _print(summary(import_files(sources, out, settings)), json)


@app.command("merge")
def _merge(
    datasets: Annotated[list[str], typer.Argument(help="The datasets to join.")],
    out: OutFlag,
    json: JsonFlag = False,
) -> None:
    """Join datasets without copying them. They must stay where they are."""
    _print(summary(merge(datasets, out)), json)


@app.command("info")
def _info(dataset: DatasetArgument, json: JsonFlag = False) -> None:
    """Check a dataset, and show its size, origin, duplicates, scores and phases."""
    _print(info(dataset), json)


def _print(facts: dict[str, Any], json: bool) -> None:
    if json:
        show_json(facts)
        return
    show(
        f"{facts['dataset']}: {facts['positions']:,} positions of "
        f"{counted(facts['games'], 'game')}, "
        f"{size(facts['bytes'])} ({facts['bytes_per_position']:.0f} bytes a position)"
        + ("" if facts["finished"] else ", unfinished")
    )
    for origin in facts["origins"]:
        show(f"  {_describe(origin)}")
    if "duplicate_share" in facts:
        show(f"  {facts['duplicate_share']:.1%} of the positions are duplicates")
    for key, title in [
        ("scores", "Best score, in pawns"),
        ("phases", "Phase"),
        ("results", "Result for the mover"),
    ]:
        if counts := facts.get(key):
            rows = [
                [f"  {name}", f"{count:>11,}", f"{count / facts['positions']:6.1%}"]
                for name, count in counts.items()
            ]
            show(f"\n{title}\n{table(rows)}")


def _describe(origin: dict[str, Any]) -> str:
    shown = ("engine", "depth", "nodes", "seed", "source")
    recipe = [
        f"{key} {origin['recipe'][key]}" for key in shown if origin["recipe"].get(key) is not None
    ]
    details = ", ".join([*recipe, f"lines {origin['lines']}"])
    return (
        f"{origin['positions']:,} by {origin['kind']} in {duration(origin['seconds'])}: {details}"
    )
