"""`delegate bench`."""

from typing import Annotated

import typer

from delegate.runtime.errors import DelegateError
from delegate.runtime.output import JsonFlag, show, show_json
from delegate.runtime.settings import with_flags
from training.bench import measure
from training.bench.measure import BenchSettings, Measure
from training.bench.report import report


@with_flags
def bench(
    settings: BenchSettings,
    signature: Annotated[
        str | None,
        typer.Option(help="Fail unless the signature is this. Takes no other measure unasked."),
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Measure the engine's speed and its search's signature. On a GPU, check every CUDA path."""
    if signature is not None:
        settings = settings.model_copy(update={"only": [*settings.only, Measure.SIGNATURE]})
    if settings.device != "cpu" and "resnet" not in settings.model_fields_set:
        settings = settings.model_copy(update={"resnet": measure.RESNET_ON_GPU})
    result = measure.bench(settings)
    if json:
        names = {"signature": result.signature, "peer": result.peer}
        show_json(result.figures | {key: name for key, name in names.items() if name})
    else:
        show(report(result, settings))
    if result.unequal:
        raise DelegateError(
            f"{settings.device} does not compute what the CPU does: {', '.join(result.unequal)}. "
            "Trust no result from it until that is explained."
        )
    if signature is not None and signature != result.signature:
        raise DelegateError(
            f"The signature is {result.signature}, not {signature}: the search, its default "
            "settings or the sparse network's arithmetic have changed."
        )
