"""What an agent's job may ask for. `own` is the user's `[cloud]` table."""

import re

from delegate.cloud.agents.client import NO_STUDIES
from delegate.cloud.planning.work import CloudWork, store_beside
from delegate.cloud.settings import CloudSettings
from delegate.runtime.errors import InputError
from delegate.runtime.store import absolute
from delegate.runtime.store.access import BucketAccess

_USERS_MACHINES = ("ssh", "kubernetes", "k8s", "slurm")
"""SkyPilot takes these for clouds."""
_RESERVED_PREFIXES = ("AWS_", "SKYPILOT_")
"""Variables that say where a machine books its hours, or that SkyPilot acts on."""


def require_allowed_flags(flags: CloudSettings, own: CloudSettings) -> None:
    for name in flags.secrets:
        if name not in own.secrets:
            raise _unlisted("secrets", name, "would pass on a secret of the user's")
    for entry in flags.env:
        if entry in own.env:
            continue
        name, equals, _ = entry.partition("=")
        if name.startswith(_RESERVED_PREFIXES):
            raise _unlisted("env", name, "would change how the machine is run")
        if not equals:
            raise _unlisted("env", name, "has no value in this shell")
    for region in flags.regions:
        if region.partition("/")[0].lower() in _USERS_MACHINES and region not in own.regions:
            raise _unlisted("regions", region, "names machines of the user's own")


def require_allowed_work(work: CloudWork, own: CloudSettings, access: BucketAccess) -> None:
    if work.command[0] == "study" or work.results:
        raise InputError(NO_STUDIES)
    access.require_writable(work.progress.location)
    for argument in work.command:
        if found := re.fullmatch("(?:--[^=]+=)?(s3://.*)", argument, re.IGNORECASE):
            access.require_readable(absolute(found[1]))
    if absolute(work.store) != absolute(store_beside(work.progress.location, own)):
        access.require_writable(absolute(work.store))
    for name in work.variables:
        if name.startswith(_RESERVED_PREFIXES):
            raise _unlisted("env", name, "would change how the machine is run")
    try:
        re.compile(work.progress.pattern)
    except (re.error, OverflowError) as error:
        raise InputError(f"The pattern of the job's progress is not valid: {error}.") from error


def _unlisted(key: str, entry: str, fault: str) -> InputError:
    return InputError(
        f"--{key} {entry} {fault}. Only the user can allow it, with `{key}` under [cloud] in "
        "delegate.toml."
    )
