"""Run by SkyPilot's own Python: says what its parsers make of files, calls and rows."""

import json
import sys

import click
from sky.client.cli.command import cli
from sky.data import storage_utils
from sky.jobs.recovery_strategy import StrategyExecutor
from sky.jobs.state import ManagedJobStatus
from sky.schemas.api.responses import ManagedJobRecord
from sky.server.constants import REQUEST_NAME_PREFIX
from sky.server.requests.payloads import RequestPayload
from sky.server.requests.request_names import RequestName
from sky.utils import common_utils, controller_utils, dag_utils, gpu_names


def tasks_in(file):
    found = []
    for task in dag_utils.load_chain_dag_from_yaml(file).tasks:
        task.validate()
        assert not storage_utils.get_excluded_files(task.workdir)
        common_utils.check_cluster_name_is_valid(task.name)
        tiers = list(task.resources)
        recovery = dict(tiers[0].job_recovery)
        del recovery["strategy"]
        assert recovery.keys() <= set(StrategyExecutor.__init__.__code__.co_varnames)
        found.append(
            {
                "is_ordered": isinstance(task.resources, list),
                "tiers": [[tier.region, tier.use_spot] for tier in tiers],
                "accelerators": tiers[-1].accelerators,
                "disk_size": tiers[-1].disk_size,
                "recovery": recovery,
                "run": task.run,
            }
        )
    return found


def parameters_of(call):
    """Parses the call, and runs nothing."""
    group, verb, *rest = call
    command = cli.commands[group].commands[verb]
    parsed = command.make_context(verb, rest).params
    return {name: value for name, value in parsed.items() if name != "secret"}


def attempt(function, argument):
    try:
        return function(argument)
    except (ValueError, click.ClickException) as error:
        return f"refused: {error}"


asked = json.load(sys.stdin)
answer = {
    "files": [attempt(tasks_in, file) for file in asked["files"]],
    "calls": [attempt(parameters_of, call) for call in asked["calls"]],
    "rows": [ManagedJobRecord(**row).model_dump(mode="json") for row in asked["rows"]],
    "ended": [status.value for status in ManagedJobStatus.terminal_statuses()],
    "submission": REQUEST_NAME_PREFIX + RequestName.JOBS_LAUNCH.value,
    "request_keys": list(RequestPayload.model_fields),
    "gpus": gpu_names.CANONICAL_GPU_NAMES,
    "no_controller": (
        controller_utils.Controllers.JOBS_CONTROLLER.value.default_hint_if_non_existent
    ),
}
print(json.dumps(answer))
