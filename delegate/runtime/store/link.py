"""The connection to one bucket: which failures are the setup's, and which are worth waiting out.

A bucket that has never answered is probably misnamed, so that is reported within seconds. One that
has answered and falls silent is having an outage.
"""

import functools
import html
import math
import random
import re
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar

from obstore.exceptions import (
    AlreadyExistsError,
    BaseError,
    GenericError,
    PermissionDeniedError,
    PreconditionError,
    UnauthenticatedError,
)
from obstore.store import S3Store

from delegate.runtime.errors import DelegateError, SetupError, StoreError
from delegate.runtime.output import duration, note
from delegate.runtime.store.account import Account, current_account
from delegate.runtime.store.variables import PATIENCE_SECONDS

FIRST_CONTACT_SECONDS = 4
SILENCE_SECONDS = 60
"""A request that gets no byte back for this long has failed."""
SLOWEST_BYTES_A_SECOND = 32_000
"""No byte comes back while an upload is sent, so it also gets the time that this would take."""
LONGEST_PAUSE_SECONDS = 5

REFUSED = "RefusedByHarness"
"""The code of an S3 error whose message is the harness's, and is meant to be shown."""

_STATUS = re.compile(r"status code: (\d{3})")
_CODE = re.compile(r"<Code>(\w+)</Code>")
_MESSAGE = re.compile(r"<Message>([^<]*)</Message>")
_TRANSIENT = {"408", "409", "429", "RequestTimeout"}

T = TypeVar("T")


class Transfer(NamedTuple):
    sending: int = 0
    """The most bytes that are on their way up at once."""
    is_long: bool = False
    """Whether it is too long to start again when one of its requests fails."""


def ask(
    bucket: str, name: str, verb: str, request: Callable[[S3Store], T], transfer: Transfer
) -> T:
    """The result of `request`, retried through outages. `name` and `verb` are for messages."""
    link = _link(bucket, current_account().service)
    if not link.answered:
        link.make_first_contact(name)
    return link.retry(name, verb, request, transfer)


class _Link:
    def __init__(self, bucket: str, service: str) -> None:
        self._bucket, self._service = bucket, service
        self.answered = False
        # One clock for all requests, or each step of giving up would wait the outage out anew.
        self._down_since: float | None = None
        self._failed_at = 0.0
        self._announced_at = -math.inf

    def make_first_contact(self, name: str) -> None:
        # Only the answer to a GET has a body, which tells a missing bucket from a missing key.
        with suppress(FileNotFoundError):
            self.retry(name, "read", lambda client: client.get(self._absent_key(name)), Transfer())
        self.answered = True

    def retry(self, name: str, verb: str, request: Callable[[S3Store], T], transfer: Transfer) -> T:
        if time.monotonic() - self._failed_at > 2 * LONGEST_PAUSE_SECONDS:
            self._down_since = None
        # An outage counts from the first failure, since a transfer may have gone well until then.
        pause, started = 0.1, None if self.answered else time.monotonic()
        inner_patience = PATIENCE_SECONDS.value() if transfer.is_long else 0
        while True:
            silence: float = SILENCE_SECONDS if self.answered else FIRST_CONTACT_SECONDS
            silence += _seconds_to_send(transfer.sending)
            try:
                result = request(_client(self._bucket, current_account(), silence, inner_patience))
            except (BaseError, FileNotFoundError) as error:
                if refusal := self._refusal(self._explained(error, name), name, verb):
                    raise refusal from error
                if not _is_transient(error):
                    self._down_since = None
                    raise
                started = started or time.monotonic()
                self._count_failure(error, name, verb, started)
            else:
                self._down_since = None
                return result
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS if self.answered else 1)

    def _absent_key(self, name: str) -> str:
        return f"{name.removeprefix(f's3://{self._bucket}').strip('/')}/.absent".lstrip("/")

    def _explained(self, error: Exception, name: str) -> Exception:
        """A HEAD is refused with no reason given, so the reason is asked for with a GET."""
        if isinstance(error, PermissionDeniedError) and not _CODE.search(str(error)):
            client = _client(self._bucket, current_account(), FIRST_CONTACT_SECONDS, 0)
            try:
                client.get(self._absent_key(name))
            except PermissionDeniedError as explained:
                return explained
            except (BaseError, FileNotFoundError):
                pass
        return error

    def _count_failure(self, error: Exception, name: str, verb: str, started: float) -> None:
        """Count a failure towards the outage, and give up if that has lasted too long."""
        self._failed_at = time.monotonic()
        if (since := self._down_since) is None:
            since = self._down_since = started
        # Others' successes reset the outage, so this request also counts from its own start.
        lasted, patience = self._failed_at - min(since, started), PATIENCE_SECONDS.value()
        if not self.answered and lasted >= min(patience, FIRST_CONTACT_SECONDS):
            raise SetupError(
                f"{name}: {self._service} cannot be reached ({_cause(error)}). Check the network, "
                "and AWS_ENDPOINT_URL if the service is not Amazon's."
            ) from error
        if lasted >= patience:
            raise StoreError(
                f"{name} cannot be {verb}: {self._service} has been failing for {duration(lasted)} "
                f"({_cause(error)}). What was stored before is intact. Run the command again."
            ) from error
        if self.answered and lasted > 2 and self._announced_at < min(since, started):
            self._announced_at = self._failed_at
            note(f"warning: {self._service} is failing. Retrying for up to {duration(patience)}.")

    def _refusal(self, error: Exception, name: str, verb: str) -> DelegateError | None:
        """The message for an answer that asking again would not change."""
        cause = _cause(error)
        if cause == REFUSED and (said := _MESSAGE.search(str(error))):
            return SetupError(html.unescape(said[1]).replace("/.absent", ""))
        if cause == "NoSuchBucket":
            return SetupError(
                f"{name}: {self._service} has no bucket called {self._bucket}. Check the name, or "
                "create it."
            )
        if cause == "AuthorizationHeaderMalformed" or "redirect without LOCATION" in str(error):
            return SetupError(
                f"{name}: the bucket is not in {current_account().region}. Set AWS_REGION to its "
                "region."
            )
        if isinstance(error, PermissionDeniedError | UnauthenticatedError) or "Token" in cause:
            return SetupError(
                f"{name} cannot be {verb}: {self._service} refuses the keys ({cause}). Check "
                "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or AWS_PROFILE, and that they may "
                "list, read, write and delete there."
            )
        if isinstance(error, FileNotFoundError | AlreadyExistsError) or _is_transient(error):
            return None
        return StoreError(f"{name} cannot be {verb}: {cause}.")


def _is_transient(error: Exception) -> bool:
    if not isinstance(error, GenericError):
        # Somebody wrote between our HEAD and our PUT, so we try again.
        return isinstance(error, PreconditionError)
    status = _STATUS.search(str(error))
    if status is None or _TRANSIENT & {status[1], _cause(error)}:
        return True
    return status[1].startswith("5") and status[1] != "501"


def _cause(error: Exception) -> str:
    """S3's code for an error, or else the innermost of the causes that obstore lists."""
    text = str(error)
    if code := _CODE.search(text):
        return code[1]
    if status := _STATUS.search(text):
        return f"status {status[1]}"
    if "TimedOut" in text or "timed out" in text:
        return "no answer in time"
    inner = re.findall(r'(?:message|error): "([^"]+)"', text)
    return str(inner[-1]).lower() if inner else text.partition("\n")[0].rpartition(": ")[2]


def _seconds_to_send(size: int) -> float:
    """Rounded up to a power of two, since each time limit needs a client of its own."""
    return (1 << size.bit_length()) // SLOWEST_BYTES_A_SECOND if size > 2**17 else 0


_link = functools.cache(_Link)


@functools.lru_cache(32)
def _client(bucket: str, account: Account, silence: float, patience: float) -> S3Store:
    given = {
        "region": account.region,
        "endpoint": account.url,
        "access_key_id": account.access_key,
        "secret_access_key": account.secret_key,
        "session_token": account.token,
        # The refusal of a bulk deletion comes inside a success, and would pass for an outage.
        "disable_bulk_delete": True,
    }
    options = {
        "allow_http": True,
        "connect_timeout": timedelta(seconds=FIRST_CONTACT_SECONDS),
        "read_timeout": timedelta(seconds=silence),
        "timeout": timedelta(days=1),
        "root_certificate": account.certificates(),
    }
    config: Any = {key: value for key, value in given.items() if value}
    client_options: Any = {key: value for key, value in options.items() if value}
    return S3Store(
        bucket,
        config=config,
        client_options=client_options,
        # We retry ourselves, so that we can announce the wait, allow Ctrl-C and check the lock.
        # But only obstore can repeat one part of a long transfer.
        retry_config={
            "max_retries": math.ceil(2 * patience / LONGEST_PAUSE_SECONDS) + 4 if patience else 0,
            "retry_timeout": timedelta(seconds=silence + patience),
            "backoff": {"max_backoff": timedelta(seconds=LONGEST_PAUSE_SECONDS)},
        },
    )
