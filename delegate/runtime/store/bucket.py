"""A store under a prefix of an S3 bucket, which shows an object only once all of it has come."""

import posixpath
import re
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from obstore.exceptions import AlreadyExistsError, GenericError, PreconditionError
from obstore.store import S3Store

from delegate.runtime.errors import FormatError, InputError, SetupError
from delegate.runtime.store import copies
from delegate.runtime.store.account import current_account
from delegate.runtime.store.link import Transfer, ask

PART_BYTES = 12 * 2**20
"""A larger object goes up in parts. A shard does not."""
PARTS_AT_ONCE = 3
LOCK = ".lock"
"""A folder of this name is left out of a store's keys."""

_URL = re.compile(r"(?i:s3)://([A-Za-z0-9][A-Za-z0-9._-]{1,254})(/[^\x00-\x1f\x7f\ud800-\udfff]*)?")

Fence = Callable[[], None] | None
T = TypeVar("T")

_SHORT = Transfer()
_honouring: set[tuple[str, str]] = set()
"""The services and buckets that are known to honour conditions."""


class Bucket:
    def __init__(self, url: str) -> None:
        if not (found := _URL.fullmatch(url)):
            raise InputError(f"{url!r:.200} is not a store. Name a folder, or s3://BUCKET/PREFIX.")
        self._bucket, self._prefix = found[1], _normal(found[2] or "")
        self.location = self._url(self._prefix)

    def read(self, key: str, part: range | None) -> bytes | None:
        def get(client: S3Store, path: str) -> bytes:
            if part is None:
                return bytes(client.get(path).bytes())
            try:
                return bytes(client.get_range(path, start=part.start, end=part.stop))
            except GenericError as error:
                if "InvalidRange" not in str(error):
                    raise
                return b""

        with suppress(FileNotFoundError):
            return self._ask("read", key, get)
        return None

    def exists(self, key: str) -> bool:
        return self._ask("read", key, _tag) is not None

    def keys(self, folder: str) -> list[str]:
        return list(self._under(folder))

    def top_keys(self) -> list[str]:
        listed = self._ask("listed", "", lambda s3, path: s3.list_with_delimiter(path or None))
        return list(self._inside(listed["objects"]))

    def versions(self) -> dict[str, str]:
        own = self._ask("read", "", _tag) if self._prefix else None
        return {"": own} if own else self._under("")

    def local(self, key: str) -> Path:
        def copy(client: S3Store, path: str) -> Path:
            found = client.head(path)

            def download(file: IO[bytes]) -> None:
                tag = found["e_tag"]
                for chunk in client.get(path, options={"if_match": tag} if tag else {}).stream():
                    file.write(chunk)

            identity = f"{self._url(path)} {found['e_tag']} {found['last_modified']}"
            return copies.file(identity, PurePosixPath(path).suffix, found["size"], download)

        try:
            return self._ask("read", key, copy, Transfer(is_long=True))
        except FileNotFoundError:
            raise FormatError(
                f"{self._url(self._path(key))} does not exist. Restore it from a copy."
            ) from None

    def write(self, key: str, content: bytes | Path, fence: Fence) -> None:
        size = len(content) if isinstance(content, bytes) else content.stat().st_size

        def put(client: S3Store, path: str) -> None:
            mode: Any = "overwrite"
            if fence and size <= PART_BYTES:
                # The tag is read while the lock is still ours. If this write is then delayed until
                # a successor has written, S3 refuses it. An upload in parts takes no condition.
                mode = {"e_tag": tag} if (tag := _tag(client, path)) else "create"
            if fence:
                fence()
            try:
                client.put(
                    path, content, mode=mode, chunk_size=PART_BYTES, max_concurrency=PARTS_AT_ONCE
                )
            except AlreadyExistsError as error:
                raise PreconditionError(str(error)) from error

        sending = min(size, PARTS_AT_ONCE * PART_BYTES)
        self._ask("written", key, put, Transfer(sending, is_long=size > PART_BYTES))

    def create(self, key: str, content: bytes, fence: Fence) -> bool:
        self._require_conditions(posixpath.dirname(key))
        # If an answer is lost, the retry finds the key taken. The mark shows whether we took it.
        mark = secrets.token_hex(8)

        def put(client: S3Store, path: str) -> bool:
            if fence:
                fence()
            try:
                client.put(path, content, mode="create", attributes={"creator": mark})
            except AlreadyExistsError as error:
                try:
                    found = client.get(path, options={"head": True})
                except FileNotFoundError:
                    # The rival's write is still under way, or its object is gone again.
                    raise PreconditionError(str(error)) from error
                return found.attributes.get("creator") == mark
            return True

        return self._ask("written", key, put, Transfer(len(content)))

    def delete(self, key: str, fence: Fence) -> None:
        def remove(client: S3Store, path: str) -> None:
            if fence:
                fence()
            client.delete(path)

        with suppress(FileNotFoundError):
            self._ask("deleted", key, remove)

    def _require_conditions(self, folder: str) -> None:
        """Locks and leases rest on conditional writes, which some services accept and ignore."""
        if (place := (current_account().service, self._bucket)) in _honouring:
            return

        def is_honoured(client: S3Store, path: str) -> bool:
            client.put(path, b"")
            return all(_is_refused(client, path, mode) for mode in ("create", {"e_tag": '"0"'}))

        probe = posixpath.join(folder, LOCK, f"probe-{secrets.token_hex(8)}")
        honoured = self._ask("written", probe, is_honoured)
        self.delete(probe, None)
        if not honoured:
            raise SetupError(
                f"{self.location}: {place[0]} does not honour If-None-Match and If-Match on "
                "uploads, so two writers could overwrite each other's work. Write to a folder or "
                "another service, and copy the result there. Reading needs neither."
            )
        _honouring.add(place)

    def _ask(
        self, verb: str, key: str, request: Callable[[S3Store, str], T], transfer: Transfer = _SHORT
    ) -> T:
        path = self._path(key)
        return ask(self._bucket, self._url(path), verb, lambda s3: request(s3, path), transfer)

    def _path(self, key: str) -> str:
        return _normal(f"{self._prefix}/{key}")

    def _url(self, path: str) -> str:
        return f"s3://{self._bucket}/{path}".rstrip("/")

    def _under(self, folder: str) -> dict[str, str]:
        return self._inside(
            self._ask("listed", folder, lambda client, path: client.list(path or None).collect())
        )

    def _inside(self, listed: Any) -> dict[str, str]:
        """Each key's tag, without the empty object by which a console marks the prefix itself."""
        start = f"{self._prefix}/".lstrip("/")
        return {
            entry["path"].removeprefix(start): str(entry["e_tag"])
            for entry in listed
            if entry["path"].startswith(start)
        }


def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path}").lstrip("/")


def _is_refused(client: S3Store, path: str, condition: Any) -> bool:
    try:
        client.put(path, b"a rival's", mode=condition)
    except (AlreadyExistsError, PreconditionError):
        return True
    except GenericError as error:
        if "status code: 501" not in str(error):
            raise
    return False


def _tag(client: S3Store, path: str) -> str | None:
    """What tells this version of an object from any other, or None if there is no object."""
    try:
        return client.head(path)["e_tag"] or "*"
    except FileNotFoundError:
        return None
