"""Which S3 requests confined code may make.

Each request is rebuilt from the parts that were checked, so S3 cannot parse it differently.
"""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode
from xml.etree import ElementTree

from delegate.runtime import hashing
from delegate.runtime.errors import InputError
from delegate.runtime.store.access import BucketAccess

PAYLOAD_HASH = "x-amz-content-sha256"
UNSIGNED = "UNSIGNED-PAYLOAD"

_COPY_SOURCE = "x-amz-copy-source"
_PLACE = re.compile(r"/?([A-Za-z0-9][A-Za-z0-9._-]{1,254})(?:/([^\x00-\x1f\x7f]*))?")
_LISTING = {
    *("list-type", "prefix", "delimiter", "max-keys", "encoding-type", "fetch-owner"),
    *("continuation-token", "start-after", "marker"),
}
# By method, the parameters that may come together. Others name versions, permissions or tags.
_ON_OBJECTS: dict[str, list[set[str]]] = {
    "GET": [set(), {"partNumber"}],
    "HEAD": [set(), {"partNumber"}],
    "PUT": [set(), {"partNumber", "uploadId"}],
    "POST": [{"uploads"}, {"uploadId"}],
    "DELETE": [set(), {"uploadId"}],
}
_PASSED_ON = re.compile(
    "range|if-(match|none-match|modified-since|unmodified-since)|cache-control"
    "|content-(length|type|md5|encoding|language|disposition)"
    "|x-amz-(meta-.+|checksum-.+|sdk-checksum-algorithm|mp-object-size|content-sha256"
    "|copy-source(-range|-if-.+)?|metadata-directive|server-side-encryption)"
)
_OF_THE_CLIENT = ("x-amz-date", "x-amz-security-token", "x-amz-user-agent")


class Operation(NamedTuple):
    target: str
    """The path and the query, encoded."""
    headers: dict[str, str]
    body: bytes | None = None
    """None if the client's own is passed on as it comes."""


def admitted(
    access: BucketAccess,
    method: str,
    target: str,
    headers: Mapping[str, str],
    read_body: Callable[[], bytes],
) -> Operation:
    """The request to send in its place. `headers` have lower-case names."""
    path, _, text = target.partition("?")
    bucket, key = _place(path)
    query = dict(parse_qsl(text, keep_blank_values=True))
    query.pop("x-id", None)  # Amazon's libraries name the operation, for their own logs.
    passed, url = _passed_on(access, headers), f"s3://{bucket}/{key}"
    target = f"{_path(bucket, key)}?{urlencode(query, quote_via=quote)}".removesuffix("?")
    if key and set(query) in _ON_OBJECTS.get(method, []):
        if method in ("GET", "HEAD"):
            access.require_readable(url)
        else:
            access.require_writable(url)
        return Operation(target, passed)
    if not key and method == "GET" and set(query) <= _LISTING:
        prefix = query.get("prefix", "")
        access.require_readable(url + prefix)
        # The prefix `data` also lists `data-private/`, so it takes the folder that holds both.
        access.require_readable(url + prefix.rpartition("/")[0])
        return Operation(target, passed)
    if not key and method == "POST" and set(query) == {"delete"}:
        return _deletion(access, bucket, target, read_body())
    raise _unknown(f"{method} {target}")


def _place(encoded: str) -> tuple[str, str]:
    """A bucket, and a key that may be empty."""
    if not (found := _PLACE.fullmatch(unquote(encoded))):
        raise _unknown(encoded)
    return found[1], found[2] or ""


def _path(bucket: str, key: str) -> str:
    return quote(f"/{bucket}/{key}" if key else f"/{bucket}")


def _passed_on(access: BucketAccess, headers: Mapping[str, str]) -> dict[str, str]:
    passed = {name: value for name, value in headers.items() if _PASSED_ON.fullmatch(name)}
    for name, value in headers.items():
        # Dropped in silence, a header such as `x-amz-acl` would seem to have worked.
        if name.startswith("x-amz-") and name not in (*passed, *_OF_THE_CLIENT):
            raise _unknown(f"the header {name}")
        if name in passed and not re.fullmatch("[ -~]*", value):
            raise _unknown(f"the header {name} with a value that is not plain ASCII")
    if not re.fullmatch(f"[0-9a-f]{{64}}|{UNSIGNED}", passed.setdefault(PAYLOAD_HASH, UNSIGNED)):
        raise _unknown("a body in signed chunks")
    if _COPY_SOURCE in passed:
        if "?" in passed[_COPY_SOURCE]:
            raise _unknown("a copy of an object's earlier version")
        bucket, key = _place(passed[_COPY_SOURCE])
        access.require_readable(f"s3://{bucket}/{key}")
        passed[_COPY_SOURCE] = _path(bucket, key).removeprefix("/")
    return passed


def _deletion(access: BucketAccess, bucket: str, target: str, body: bytes) -> Operation:
    try:
        asked = ElementTree.fromstring(body)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"The list of objects to delete is not XML: {error}.") from error
    checked = ElementTree.Element("Delete", xmlns="http://s3.amazonaws.com/doc/2006-03-01/")
    for entry in asked.iterfind("{*}Object"):
        if len(entry) != 1 or not (key := entry.findtext("{*}Key")):
            raise _unknown("a deletion by more than a key")
        _place(_path(bucket, key))
        access.require_writable(f"s3://{bucket}/{key}")
        ElementTree.SubElement(ElementTree.SubElement(checked, "Object"), "Key").text = key
    if asked.findtext("{*}Quiet") == "true":
        ElementTree.SubElement(checked, "Quiet").text = "true"
    body = ElementTree.tostring(checked, encoding="utf-8")
    headers = {
        "content-length": str(len(body)),
        "content-type": "application/xml",
        "content-md5": base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode(),
        PAYLOAD_HASH: hashing.of_bytes(body),
    }
    return Operation(target, headers, body)


def _unknown(what: str) -> InputError:
    return InputError(
        f"The harness does not pass on {what:.200}. It lists, reads, writes, copies and deletes "
        "objects, under the prefixes of `readable` and `writable` in delegate.toml."
    )
