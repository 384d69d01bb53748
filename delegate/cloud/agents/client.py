"""An agent's side of `delegate cloud ...`: it has no keys, so it asks the harness.

On one connection it sends the token, a request as a line of JSON, and any archive. Each line that
comes back is a `CloudReply`, and the last has the exit code. Hanging up acts as Ctrl-C.
"""

import io
import os
import re
import socket
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from delegate.cloud import archive
from delegate.cloud.grant import SERVICE_VARIABLE
from delegate.cloud.planning.work import CloudWork, Payload
from delegate.cloud.settings import CloudSettings
from delegate.runtime.errors import CloudError, SetupError
from delegate.runtime.settings import Settings

CHECKOUT_VARIABLE = "DELEGATE_CHECKOUT"
NO_STUDIES = (
    "An agent cannot send a study to the cloud or pull one, because only the harness registers "
    "studies and commits their records. Launch `train` or `autoeval`, or try the study here with "
    "`delegate study run ID --pilot`. If it needs the cloud, say so in SUMMARY.md."
)


class CloudRequest(Settings):
    verb: Literal["plan", "launch", "status", "logs", "cancel"]
    flags: CloudSettings = Field(default_factory=CloudSettings)
    name: str | None = None
    as_json: bool = False
    follow: bool = False
    controller: bool = False
    work: CloudWork | None = None
    """Without it, `plan` and `launch` only print the settings that the job would have."""
    archive_bytes: int = Field(0, ge=0, le=archive.MOST_BYTES * 11 // 10)
    """A tenth is allowed for the archive's own headers."""


class CloudReply(Settings):
    out: str = ""
    err: str = ""
    exit_code: int | None = None


@dataclass(frozen=True)
class HarnessClient:
    token: str
    port: int

    @classmethod
    def around(cls) -> Self | None:
        """The harness that runs this process. None if a person does."""
        if SERVICE_VARIABLE not in os.environ and CHECKOUT_VARIABLE not in os.environ:
            return None
        if found := re.fullmatch("([0-9a-f]{32})@([0-9]{1,5})", os.getenv(SERVICE_VARIABLE, "")):
            return cls(found[1], int(found[2]))
        raise SetupError(
            f"This is an agent's run, and {SERVICE_VARIABLE} is not as the harness sets it. Cloud "
            "jobs are launched from the agent's own shell."
        )

    def settings_for(self, request: CloudRequest) -> CloudSettings:
        """The user's `[cloud]` settings, overridden by the request's flags."""
        with redirect_stdout(io.StringIO()) as printed:
            code = self.carry_out(request)
        if code:
            sys.exit(code)  # The harness has said why.
        return CloudSettings.model_validate_json(printed.getvalue())

    def send(self, request: CloudRequest, payload: Payload) -> int:
        work, files = payload
        assert not isinstance(files, Path)
        archive.checked_size(files)
        with tempfile.TemporaryDirectory() as scratch:
            archive.pack(files, tar_file := Path(scratch, archive.ARCHIVE))
            sent = {"work": work, "archive_bytes": tar_file.stat().st_size}
            return self.carry_out(request.model_copy(update=sent), tar_file)

    def carry_out(self, request: CloudRequest, tar_file: Path | None = None) -> int:
        """Prints what the harness prints, and gives its exit code."""
        line = _with_own_values(request).model_dump_json(exclude_unset=True)
        try:
            connection = socket.create_connection(("127.0.0.1", self.port))
        except (OSError, OverflowError) as error:
            raise SetupError(
                f"The harness cannot be reached ({error}). Leave {SERVICE_VARIABLE} as it was."
            ) from error
        with connection, connection.makefile("rb") as replies:
            connection.sendall(f"{self.token}{line}\n".encode())
            if tar_file:
                with tar_file.open("rb") as file:
                    connection.sendfile(file)
            for reply in map(CloudReply.model_validate_json, replies):
                print(reply.out, end="", flush=True)
                print(reply.err, end="", file=sys.stderr, flush=True)
                if reply.exit_code is not None:
                    return reply.exit_code
        raise CloudError("The harness broke off. `delegate cloud status` shows what it had done.")


def _with_own_values(request: CloudRequest) -> CloudRequest:
    """`--env NAME` means its value in the agent's shell, and not in the user's."""
    if not request.flags.env:
        return request
    env = [
        f"{each}={os.environ[each]}" if each in os.environ else each for each in request.flags.env
    ]
    return request.model_copy(update={"flags": request.flags.model_copy(update={"env": env})})
