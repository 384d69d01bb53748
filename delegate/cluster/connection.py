"""Joining a Ray cluster, or saying within seconds why that cannot be done."""

import functools
import logging
import os
import re
import signal
import socket
import textwrap
import threading
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import psutil

from delegate.runtime.errors import InputError, SetupError
from delegate.runtime.output import note

SECONDS_TO_ANSWER = 4
RELAYED_CHARACTERS = 200

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # Under `uv run`, Ray would upload the current folder and build an environment from it.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    # How long Ray looks for a node of the cluster on this machine.
    "RAY_gcs_server_request_timeout_seconds": "15",
}
"""Ray's settings for this process, unless the user has chosen otherwise."""

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+)):(?P<port>[0-9]{1,5})")
_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0"
_HTTP2_SETTINGS = b"\4"


@dataclass
class Connection:
    address: str
    is_working: bool = False
    """Whether work has begun. From then on, a node that differs is skipped, and stops nothing."""

    def gpus(self) -> int:
        import ray

        return int(ray.cluster_resources().get("GPU", 0))


def ray_version() -> str:
    """Found without importing Ray."""
    if find_spec("ray") is None:
        raise SetupError(
            "--cluster needs Ray, which is not installed. Install delegate again from its "
            "clone, with the `ray` extra: `uv tool install '.[ray]'`, or `'./light[ray]'`."
        )
    return version("ray")


@functools.cache
def connect(address: str) -> Connection:
    """A process joins one cluster, and stays until it exits."""
    ray_version()
    if address != "auto":
        _require_answer(address, *_parse(address))
    if not any(process.info["name"] == "raylet" for process in psutil.process_iter(["name"])):
        raise SetupError(
            f"--cluster {address}: no Ray node runs on this machine. Run the command on a node, or "
            "join without lending a core: `ray start --address=HOST:PORT --num-cpus=0`."
        )
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    import ray

    if not ray.is_initialized():
        _join(address)
    return Connection(address)


def _join(address: str) -> None:
    import ray

    # Ray prints news of lost nodes amid our results, and has no setting against that.
    ray._private.worker.print_to_stdstream = _relay
    on_sigterm = signal.getsignal(signal.SIGTERM)
    try:
        # Ray puts the current folder first on its workers' import path.
        with chdir("/"):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise SetupError(
            f"--cluster {address}: Ray could not join it: {cause} See `ray status`."
        ) from error
    finally:
        # Ray's own handler would exit without saving.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)


def _relay(data: Mapping[str, Any], ignore_prefix: bool) -> None:
    for line in data["lines"]:
        note(f"Ray: {textwrap.shorten(line, RELAYED_CHARACTERS)}")


def _parse(address: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address)
    if not found or not 0 < int(found["port"]) < 2**16:
        hint = " Ray Client is not supported." if address.startswith("ray://") else ""
        raise InputError(
            f"--cluster {address!r:.100} is no address. Write HOST:PORT, as `ray start --head` "
            f"prints it, or auto.{hint}"
        )
    return found["v6"] or found["name"], int(found["port"])


def _require_answer(address: str, host: str, port: int) -> None:
    """Fail fast, where Ray would retry for minutes. Its head speaks gRPC, and so HTTP/2."""
    try:
        with socket.create_connection((host, port), SECONDS_TO_ANSWER) as head:
            if os.environ.get("RAY_USE_TLS", "").lower() in ("1", "true"):
                return
            head.sendall(_HTTP2_GREETING)
            if head.recv(9)[3:4] == _HTTP2_SETTINGS:
                return
        cause = "something else answers there"
    except (OSError, UnicodeError) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
    raise SetupError(
        f"--cluster {address}: no Ray cluster answers ({cause}). Start one with "
        "`ray start --head`, and give the address that it prints."
    )
