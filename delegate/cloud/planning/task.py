"""A job in SkyPilot's terms: its tasks, their shell, and the file that holds them."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from delegate.cloud.archive import ARCHIVE, JOB, SUPERVISOR, WORK
from delegate.cloud.machine import supervisor
from delegate.cloud.settings import ON_DEMAND, SPOT, CloudSettings
from delegate.runtime.errors import InputError

STRICT = "set -euo pipefail"
INSTALL = "uv pip install --quiet --python .venv/bin/python --constraint constraints.txt"
_PATH = 'export PATH="$PWD/.venv/bin:$PATH:$HOME/.local/bin:$HOME/.cargo/bin"'
_INHERITED = ("OMP_NUM_THREADS", "PYTHONWARNINGS")
"""SkyPilot sets these for its own runtime. The first would keep torch to one core."""

SkyTask = dict[str, Any]


class Tier(NamedTuple):
    region: str
    market: str


def stages_of(settings: CloudSettings) -> list[list[Tier]]:
    """The tiers of each task.

    SkyPilot moves down the tiers only when a launch fails, however often a machine is evicted. So
    the way to leave the spot market is to end one task, and have another follow it.
    """
    tiers = [Tier(region, market) for market in settings.markets for region in settings.regions]
    if settings.when_fruitless == "stop" or SPOT not in settings.markets:
        return [tiers]
    return [tiers, [Tier(region, ON_DEMAND) for region in settings.regions]]


def resources(settings: CloudSettings, tiers: Sequence[Tier], disk_gb: int) -> dict[str, Any]:
    return {
        **({"accelerators": settings.gpu} if settings.gpu else {}),
        "cpus": f"{settings.cpus}+",
        "memory": f"{settings.memory_gb}+",
        "disk_size": disk_gb,
        "job_recovery": {
            "strategy": "EAGER_NEXT_REGION",
            "recover_on_exit_codes": [supervisor.EXIT_TO_RECOVER, *supervisor.KILLED],
        },
        "ordered": [{"infra": tier.region, "use_spot": tier.market == SPOT} for tier in tiers],
    }


def setup_script(hashes: Mapping[str, str], python: str) -> str:
    """Installs only what the supervisor needs, in seconds. SkyPilot has already installed uv."""
    check = {
        name: f"echo '{digest}  {name}' | sha256sum --check" for name, digest in hashes.items()
    }
    return script(
        _PATH,
        check[ARCHIVE],
        f"mkdir -p {WORK}",
        f"tar --extract --touch --file {ARCHIVE}",
        # Checked after unpacking, so that the archive cannot replace them unnoticed.
        check[JOB],
        check[SUPERVISOR],
        f"uv venv --quiet --allow-existing --python {python} .venv",
        f"{INSTALL} {' '.join(supervisor.LIBRARIES)}",
    )


def run_script(stage: int, importable: Sequence[str], variables: Mapping[str, str]) -> str:
    return script(
        _PATH,
        *[f"unset {name}" for name in _INHERITED if name not in variables],
        f'export PYTHONPATH="{":".join(f"$PWD/{folder}" for folder in importable)}"',
        # With -I the supervisor ignores PYTHONPATH, which is for the work alone.
        f"exec .venv/bin/python -I {SUPERVISOR} {stage}",
    )


def install_script(has_gpu: bool, own: Sequence[str], users: Sequence[str]) -> str:
    """What the supervisor runs first. `own` lines are the work's, and `users` come from --setup."""
    no_driver = "error: nvidia-smi finds no GPU. The machine's image needs NVIDIA's driver."
    program = '#!/bin/sh\nexec "${0%/*}/python" -P -m delegate "$@"'
    for line in users:
        if not line.strip():
            raise InputError("--setup: a line is empty. Was a variable unset? Write a command.")
        require_parsable(line, f"--setup {line!r:.80}")
    gpu_check = [f'nvidia-smi -L || {{ echo "{no_driver}"; exit 2; }}'] if has_gpu else []
    return script(
        *gpu_check,
        f"{INSTALL} --requirement requirements.txt",
        f"echo {shlex.quote(program)} >.venv/bin/delegate",
        "chmod +x .venv/bin/delegate",
        *own,
        'export VIRTUAL_ENV="$PWD/.venv"',
        f"cd {WORK}",
        *(f"bash -euo pipefail -c {shlex.quote(line)}" for line in users),
    )


def script(*lines: str) -> str:
    text = "\n".join([STRICT, *lines, ""])
    require_parsable(text, "The job's script")
    return text


def require_parsable(text: str, source: str) -> None:
    """bash only warns of a here-document that never ends, so a warning is a refusal too."""
    parsed = subprocess.run(
        ["bash", "-n"],
        input=text.encode(errors="replace"),
        capture_output=True,
        env={"PATH": os.environ.get("PATH", os.defpath)},
    )
    if parsed.returncode or parsed.stderr:
        said = parsed.stderr.decode(errors="replace").partition("\n")[0].removeprefix("bash: ")
        raise InputError(f"{source} is not valid shell: {said}. Correct it.")


def task_of(
    name: str,
    folder: Path,
    needs: Mapping[str, Any],
    variables: Mapping[str, str],
    setup: str,
    run: str,
) -> SkyTask:
    """No secret is named here: SkyPilot is told of them on its command line."""
    return {
        "name": name,
        "workdir": str(folder),
        "resources": dict(needs),
        "envs": dict(variables),
        "setup": setup,
        "run": run,
    }


def to_yaml(name: str, tasks: Sequence[SkyTask], remarks: Sequence[str]) -> str:
    """Several tasks are a pipeline, which starts with a document that only names it."""
    documents = [{"name": name}, *tasks] if len(tasks) > 1 else tasks
    comments = "".join(f"# {line}\n" for remark in remarks for line in remark.splitlines())
    return comments + str(yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=1000))


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
