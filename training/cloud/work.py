"""A training run, an autoeval worker or a study, as work for a cloud job."""

import math
import re
import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from delegate.cloud.archive import (
    CODE,
    WORK,
    PackedFiles,
    code_hash,
    distribution_files,
    files_at,
    package_files,
)
from delegate.cloud.job import Progress
from delegate.cloud.planning.work import CloudWork, Payload, name_for, store_beside
from delegate.cloud.settings import CloudSettings
from delegate.research.actions import cloud
from delegate.research.checkout import STORE_VARIABLE, Checkout
from delegate.research.forecasting.forecast import forecast
from delegate.research.layout import study_id
from delegate.research.planning.draft import load_draft
from delegate.runtime.errors import InputError
from delegate.runtime.settings import S, from_flags
from delegate.runtime.store import absolute, is_url
from delegate.runtime.store.variables import CACHE_GB
from engine.build import require_fresh_build
from training.arena.autoeval.plan import AutoevalSettings
from training.arena.play.openings import book_file
from training.arena.play.side import SideSettings
from training.arena.rate import RateSettings
from training.cloud import PACKAGES, equipment, preflight
from training.data.dataset import Dataset
from training.networks.checkpoint import BYTES_PER_WEIGHT
from training.networks.registry import architecture_named
from training.networks.runs import CHECKPOINTS, list_checkpoints, open_checkpoint
from training.steps.chess import ChessStep
from training.stockfish import VARIABLE, find_stockfish
from training.trainer.settings import DEFAULT_NETWORK, TrainSettings, complete_recipe

CHECKPOINT = r"step-\d+\.safetensors$"
STEP_SHARD_OR_CHECKPOINT = rf"/done\.json$|\.shard$|{CHECKPOINT}"
AUTOEVAL_BYTES = 2 * 10**9
"""A few checkpoints of the largest network, and the games that are under way."""


@dataclass(frozen=True)
class ParsedCommand:
    """A command that our own CLI has parsed."""

    arguments: Sequence[str]
    given: Mapping[str, Any]
    """Its parameters, by name."""
    cloud: CloudSettings

    @property
    def gpus(self) -> int:
        return int(self.cloud.gpu.partition(":")[2]) if self.cloud.gpu else 0

    def settings(self, model: type[S]) -> S:
        return from_flags(model, self.given)


def training(parsed: ParsedCommand) -> Payload:
    data, out = _in_bucket(parsed.given["data"]), _in_bucket(parsed.given["out"])
    settings, dataset = parsed.settings(TrainSettings), Dataset(data)
    settings.require_effective()
    if not dataset.finished:
        raise InputError(f"{data} is unfinished, and a run cannot resume once it grows. Finish it.")
    start = open_checkpoint(settings.init_from).architecture.name if settings.init_from else None
    recipe = complete_recipe(settings, settings.network or start or DEFAULT_NETWORK, dataset)
    checkpoint = BYTES_PER_WEIGHT * architecture_named(recipe.network).weight_count()
    work, files = _payload(
        _on_gpu(parsed),
        name_for("train", out),
        store_beside(out, parsed.cloud),
        Progress(unit="checkpoint", location=f"{out}/{CHECKPOINTS}", pattern=CHECKPOINT),
        disk_bytes=dataset.bytes + 2 * checkpoint,
        files=_sent_along(settings.init_from, "--init-from"),
    )
    if parsed.gpus < 2:
        return Payload(work, files)
    torchrun = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={parsed.gpus}"]
    return Payload(work.model_copy(update={"launcher": torchrun}), files)


def autoeval(parsed: ParsedCommand) -> Payload:
    run, rating = _in_bucket(parsed.given["run"]), parsed.settings(RateSettings)
    parsed.settings(SideSettings)
    if not (parsed.settings(AutoevalSettings).watch or list_checkpoints(run)):
        raise InputError(f"{run} has no checkpoint. Name a run's folder, or add --watch to wait.")
    _refuse_own_stockfish([rating.stockfish])
    if (book := book_file(rating.book)) and not book.exists():
        raise InputError(f"--book: {rating.book} does not exist. Check the path.")
    return _payload(
        _on_gpu(parsed),
        name_for("autoeval", run),
        store_beside(run, parsed.cloud),
        Progress(unit="rating", location=f"{run}/autoeval/results", pattern=r"\.json$"),
        disk_bytes=AUTOEVAL_BYTES,
        files=_sent_along(rating.book, "--book"),
        plays_stockfish=True,
    )


def study(parsed: ParsedCommand) -> Payload:
    checkout, store = Checkout.around(Path.cwd()), parsed.cloud.store
    draft = load_draft(checkout, study_id(parsed.given["study"]))
    if parsed.given["pilot"] or parsed.given["amend"] is not None:
        raise InputError(
            "A job runs a study as it is registered. Run a pilot here, and amend with "
            f"`delegate study register {draft.study} --amend REASON`."
        )
    if store is None:
        raise InputError(
            "A study's steps must outlive a machine. Give --store s3://BUCKET/PREFIX, or set "
            "`store` in delegate.toml."
        )
    warnings = cloud.require_fit_to_send(checkout, draft, parsed.given["replicate"])
    steps = [node.step for node in draft.graph]
    chess = [step for step in steps if isinstance(step, ChessStep)]
    _refuse_own_stockfish(getattr(step, "stockfish", None) for step in chess)
    devices = {device for step in chess for device in step.devices()}
    # What a step of another kind does with a GPU is not known.
    _require_matching(devices, parsed.gpus, may_idle=len(chess) < len(steps))
    progress = Progress(
        unit="step, shard or checkpoint",
        location=f"{absolute(store)}/steps",
        pattern=STEP_SHARD_OR_CHECKPOINT,
    )
    work, files = _payload(
        parsed,
        name_for("study", draft.study),
        store,
        progress,
        disk_bytes=int(forecast(draft, None).bytes),
        files=cloud.files_of(checkout, draft),
        plays_stockfish=any("stockfish" in step.tools() for step in chess),
        root=checkout.root,
    )
    of_a_study = {
        "install": [*work.install, *cloud.REBUILD],
        "variables": {**work.variables, STORE_VARIABLE: store},
        "results": cloud.results_of(draft.study),
        "warnings": warnings,
    }
    return Payload(work.model_copy(update=of_a_study), files)


KINDS: dict[str, Callable[[ParsedCommand], Payload]] = {
    "train": training,
    "autoeval": autoeval,
    "study run": study,
}


def _payload(
    parsed: ParsedCommand,
    name: str,
    store: str,
    progress: Progress,
    *,
    disk_bytes: int,
    files: PackedFiles,
    plays_stockfish: bool = False,
    root: Path | None = None,
) -> Payload:
    if parsed.given.get("cluster"):
        raise InputError("A job has one machine, which cannot reach yours. Leave out --cluster.")
    require_fresh_build()
    code = package_files(PACKAGES)
    # A study that lives beside the packages must import them from its own repository.
    in_repository = root is not None and all(
        file == root.resolve() / path for path, file in code.items()
    )
    folder = WORK if in_repository else CODE
    install, version = equipment.engine_lines(folder), preflight.NO_STOCKFISH
    if parsed.gpus:
        install += equipment.compiler_lines()
    if plays_stockfish:
        stockfish = find_stockfish()
        files = {**files, **equipment.stockfish_files(stockfish)}
        install, version = [*install, *equipment.stockfish_lines()], stockfish.name
    work = CloudWork(
        name=name,
        command=list(parsed.arguments),
        store=store,
        code=code_hash(code),
        code_folder=folder,
        python=f"3.{sys.version_info.minor}",
        install=install,
        preflight=["-m", preflight.__name__, code_hash(code), str(parsed.gpus), version],
        progress=progress,
        disk_bytes=disk_bytes,
        variables={CACHE_GB.name: f"{CACHE_GB.default + math.ceil(disk_bytes / 1e9):g}"},
    )
    packages = {f"{folder}/{path}": file for path, file in code.items()}
    return Payload(work, {**files, **packages, **distribution_files()})


def _in_bucket(location: str) -> str:
    if not is_url(location):
        raise InputError(
            f"{location} is a folder of this machine, and a job's machines come and go. Name an "
            "s3:// URL. `aws s3 sync` copies a dataset or a run there as it is."
        )
    return absolute(location)


def _sent_along(path: str | Path | None, flag: str) -> PackedFiles:
    """A URL, or the name of a built-in player, needs nothing sent."""
    if path is None or not Path(path).exists():
        return {}
    return files_at(Path(path), f"{WORK}/{cloud.inside(str(path), flag)}")


def _on_gpu(parsed: ParsedCommand) -> ParsedCommand:
    """With --gpu and no --device, add `--device cuda`, so that the GPU is used."""
    if parsed.gpus and parsed.given["device"] is None:
        return replace(parsed, arguments=[*parsed.arguments, "--device", "cuda"])
    _require_matching({parsed.given["device"] or "cpu"}, parsed.gpus, may_idle=False)
    return parsed


def _require_matching(devices: Collection[str], gpus: int, may_idle: bool) -> None:
    wanted = sorted(set(devices) - {"cpu"})
    for device in wanted:
        if not (found := re.fullmatch(r"cuda(?::([0-9]{1,3}))?", device)):
            raise InputError(f"{device!r:.40} is not a device. Name cpu, cuda or cuda:N.")
        if int(found[1] or 0) >= gpus:
            raise InputError(
                f"The work asks for {device}, and the machine would have {gpus or 'no'} GPUs. "
                "Give --gpu, like --gpu L4 or --gpu L4:4."
            )
    if gpus and not wanted and not may_idle:
        raise InputError("The GPU would be paid for and never used. Set the device to cuda.")


def _refuse_own_stockfish(named: Iterable[str | None]) -> None:
    if path := next(filter(None, named), None):
        raise InputError(
            f"The machine has no {path}. Leave `stockfish` out: the one in {VARIABLE} is sent."
        )
