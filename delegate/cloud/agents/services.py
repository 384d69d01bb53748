"""S3 and cloud jobs for confined code, whose keys and budget stay with the harness.

Every turn of an agent loads this, so the code that does the work is loaded on first use.
"""

import json
import secrets
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from delegate.cloud.grant import SERVICE_VARIABLE, Grant
from delegate.runtime.processes.services import Service


def bucket_service(readable: Sequence[str], writable: Sequence[str]) -> Service:
    """An S3 endpoint that opens these `s3://` prefixes. What is writable is readable too."""
    key = secrets.token_hex(16)

    def serve(connection: socket.socket) -> None:
        from delegate.runtime.store import gateway

        gateway.serve(connection, key, readable, writable)

    def variables(port: int) -> dict[str, str]:
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": "stand-in",
            "AWS_REGION": "us-east-1",
        }

    return Service(serve, variables)


def cloud_service(
    checkout: Path, grant: Grant, readable: Sequence[str], writable: Sequence[str]
) -> Service:
    """Carries out `delegate cloud ...`. Nothing is read from the worktree: its files are sent."""
    token = secrets.token_hex(16)
    settings = {
        "checkout": str(checkout.absolute()),
        "grant": {"hours": grant.hours, "folder": str(grant.folder.absolute())},
        "readable": list(readable),
        "writable": list(writable),
    }

    def serve(connection: socket.socket) -> None:
        # A process of its own prints to the agent, and can be interrupted as a command can.
        broker = [sys.executable, "-P", "-m", "delegate.cloud.agents.broker", json.dumps(settings)]
        connection.setblocking(True)
        with suppress(ConnectionError):
            given = connection.recv(len(token), socket.MSG_WAITALL)
            if secrets.compare_digest(given, token.encode()):
                # Not in the checkout, where SkyPilot would obey a `.sky.yaml` that had landed.
                subprocess.run(broker, stdin=connection.fileno(), cwd="/", start_new_session=True)

    return Service(serve, lambda port: {SERVICE_VARIABLE: f"{token}@{port}"})
