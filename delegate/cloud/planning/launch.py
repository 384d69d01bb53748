"""From work and settings to a job that has passed every check that costs nothing."""

import math
import os
import re
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from delegate.cloud import archive
from delegate.cloud.archive import ARCHIVE, CODE, JOB, SUPERVISOR, PackedFiles
from delegate.cloud.job import CloudJob
from delegate.cloud.machine import supervisor
from delegate.cloud.planning import task, variables
from delegate.cloud.planning.work import Payload
from delegate.cloud.settings import CloudSettings
from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.files import atomic, write_atomically
from delegate.runtime.output import size
from delegate.runtime.store.account import current_account

SYSTEM_GB = 64
"""The image, the libraries with CUDA's, and a compiler."""
HEADROOM = 1.25

_LOOPBACK = re.compile(r"://(localhost|127\.|\[::1\])")


@dataclass(frozen=True)
class Launch:
    job: CloudJob
    tasks: list[task.SkyTask]
    text: str
    file: Path
    """Holds `text`, for `sky jobs launch`."""
    warnings: list[str]


def plan_launch(payload: Payload, settings: CloudSettings, name: str, folder: Path) -> Launch:
    """Writes the archive and SkyPilot's file into `folder`, and nothing to the store."""
    if settings.hours is None:
        raise InputError("Every job has a budget. Give --hours, or `hours` under [cloud].")
    if not settings.regions:
        raise InputError(
            "Name the regions to try, in order: --regions aws/us-east-1,aws/eu-central-1, or "
            "`regions` under [cloud]."
        )
    work, files = payload
    account = current_account()
    envs = {**work.variables, **variables.plain_variables(settings, account, os.environ)}
    secrets = variables.secret_names(settings, account, os.environ)
    given = [*work.command, work.store, *settings.setup, *envs.values()]
    variables.require_no_secret(given, secrets, os.environ)
    sent_bytes = files.stat().st_size if isinstance(files, Path) else archive.checked_size(files)
    disk_gb = disk_for(work.disk_bytes + 2 * sent_bytes, settings.disk_gb)
    stages, now = task.stages_of(settings), datetime.now(UTC)
    job = CloudJob(
        name=name,
        launch=f"{now:%Y%m%d-%H%M%S-%f}",
        launched_at=now.timestamp(),
        store=work.store,
        hours=settings.hours,
        code=work.code,
        tiers=[" ".join(tier) for tier in stages[0]],
        stages=len(stages),
        fruitless_starts=settings.fruitless_starts,
        disk_bytes=work.disk_bytes,
        secrets=secrets,
        install=task.install_script(bool(settings.gpu), work.install, settings.setup),
        preflight=work.preflight,
        launcher=work.launcher,
        command=work.command,
        progress=work.progress,
        results=work.results,
    )

    _write_archive(files, folder / ARCHIVE)
    archive.pack_supervisor(supervisor.__name__, folder / SUPERVISOR)
    write_atomically(folder / JOB, job.to_json())
    # Without this, SkyPilot would leave out what a repository around the folder ignores.
    write_atomically(folder / ".skyignore", "")
    hashes = {each: hashing.of_file(folder / each) for each in (ARCHIVE, JOB, SUPERVISOR)}
    setup = task.setup_script(hashes, work.python)
    importable = list(dict.fromkeys([work.code_folder, CODE]))
    tasks = [
        task.task_of(
            name if stage == 1 else f"{name}-on-demand",
            folder,
            task.resources(settings, tiers, disk_gb),
            envs,
            setup,
            task.run_script(stage, importable, envs),
        )
        for stage, tiers in enumerate(stages, 1)
    ]
    text, file = task.to_yaml(name, tasks, _remarks(job)), folder / "sky.yaml"
    write_atomically(file, text)
    of_keys = variables.key_warnings(settings.regions, account, secrets, os.environ)
    return Launch(job, tasks, text, file, [*work.warnings, *_warnings(settings, envs), *of_keys])


def disk_for(needed: int, asked_gb: int | None) -> int:
    least = SYSTEM_GB + math.ceil(HEADROOM * needed / 1e9)
    if asked_gb is not None and asked_gb < least:
        raise InputError(
            f"--disk-gb {asked_gb} is too small: the work needs {size(needed)}, and the system "
            f"{SYSTEM_GB} GB. Ask for {least} or more, or leave it out."
        )
    return asked_gb or least


def _write_archive(files: PackedFiles | Path, path: Path) -> None:
    if isinstance(files, Path):
        with files.open("rb") as source, atomic(path) as target:
            shutil.copyfileobj(source, target)
    else:
        archive.pack(files, path)


def _remarks(job: CloudJob) -> list[str]:
    then = "moves to on-demand" if job.stages > 1 else "stops"
    remarks = [
        f"delegate {shlex.join(job.command)}",
        f"Budget: {job.hours:g} machine-hours, counted in {job.store}. Code: {job.code[:12]}.",
        f"After {job.fruitless_starts} starts with no new {job.progress.unit}, it {then}.",
        f"The work needs {size(job.disk_bytes)} of disk. All of its settings are in workdir/{JOB}.",
    ]
    if job.secrets:
        remarks.append(f"Passed with --secret: {', '.join(job.secrets)}.")
    return remarks


def _warnings(settings: CloudSettings, envs: Mapping[str, str]) -> list[str]:
    warnings = []
    if _LOOPBACK.search(envs.get(variables.ENDPOINT, "")):
        warnings.append("The S3 endpoint is on this machine, where a cloud's cannot reach it.")
    if len(settings.regions) == 1:
        warnings.append("One region's quota or capacity can hold the job up. Name a second.")
    return warnings
