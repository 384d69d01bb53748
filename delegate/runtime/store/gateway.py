"""An S3 endpoint for code that holds no keys. It signs what it admits with the user's own."""

import functools
import re
import secrets
import socket
import ssl
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from xml.sax.saxutils import escape

import httpx
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from delegate.runtime.errors import DelegateError, InputError
from delegate.runtime.processes.services import Handler
from delegate.runtime.store.access import BucketAccess
from delegate.runtime.store.account import current_account
from delegate.runtime.store.link import FIRST_CONTACT_SECONDS, REFUSED, SILENCE_SECONDS
from delegate.runtime.store.operations import PAYLOAD_HASH, Operation, admitted

_CHUNK_BYTES = 2**18
_LONGEST_LIST_BYTES = 2**21
"""A deletion names up to 1000 keys of 1024 bytes."""
_RETURNED = re.compile("content-.+|etag|last-modified|accept-ranges|cache-control|x-amz-.+")


def serve(
    connection: socket.socket, key: str, readable: Sequence[str], writable: Sequence[str]
) -> None:
    """`key` is the client's access key. It is random and secret, so signatures are not checked."""

    class Bound(_Gateway):
        stand_in, prefixes = key, (readable, writable)

    if connection.family == socket.AF_INET:
        # Or each small answer would wait 40 ms between its headers and its body.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # A transfer that breaks off closes the connection, so the client sees it as cut short.
    with suppress(OSError, httpx.HTTPError, httpx.InvalidURL):
        Bound.serve(connection)


class _Gateway(Handler):
    protocol_version = "HTTP/1.1"
    stand_in: str
    prefixes: tuple[Sequence[str], Sequence[str]]

    def pass_on(self) -> None:
        self._unread = 0
        try:
            request = self._signed(self._operation())
            answer = _client(current_account().certificates()).send(request, stream=True)
        except DelegateError as error:
            self._fail(403, _error(REFUSED, str(error)))
        except httpx.HTTPError as error:
            self._fail(503, _error(type(error).__name__, "The harness cannot reach S3."))
        else:
            with closing(answer):
                self._return(answer)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = pass_on

    def _operation(self) -> Operation:
        headers = {name.lower(): value for name, value in self.headers.items()}
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not re.fullmatch("[0-9]{1,15}", length):
            raise InputError("The harness passes on a body only with its Content-Length.")
        self._unread = int(length)
        given = re.search(r"Credential=(\w+)/", headers.get("authorization", ""), re.ASCII)
        if not (given and secrets.compare_digest(given[1], self.stand_in)):
            raise InputError("These are not this run's keys. Leave AWS_ACCESS_KEY_ID as it was.")
        return admitted(
            BucketAccess(*self.prefixes), self.command, self.path, headers, self._whole_body
        )

    def _signed(self, operation: Operation) -> httpx.Request:
        account = current_account()
        # As httpx will send it, which is what the signature must cover.
        url = httpx.URL(account.url.rstrip("/") + operation.target)
        request = AWSRequest(self.command, str(url), operation.headers)
        keys = Credentials(account.access_key, account.secret_key, account.token)
        request.context[PAYLOAD_HASH] = operation.headers[PAYLOAD_HASH]
        _Signer(keys, "s3", account.region).add_auth(request)
        return httpx.Request(
            self.command,
            url,
            headers=dict(request.headers),
            content=self._body() if self._unread else operation.body,
        )

    def _body(self) -> Iterator[bytes]:
        while self._unread:
            if not (chunk := self.rfile.read(min(self._unread, _CHUNK_BYTES))):
                raise ConnectionError("The client left in the middle of its request.")
            self._unread -= len(chunk)
            yield chunk

    def _whole_body(self) -> bytes:
        if self._unread > _LONGEST_LIST_BYTES:
            raise InputError("The list of objects is too long. Delete at most 1000 at once.")
        return b"".join(self._body())

    def _return(self, answer: httpx.Response) -> None:
        if not answer.is_success and answer.status_code != httpx.codes.NOT_MODIFIED:
            # The rest of S3's error may quote the signed request, with the user's key and token.
            code = re.search(rb"<Code>(\w+)</Code>", answer.read())
            cause = code[1].decode() if code else answer.reason_phrase.replace(" ", "")
            self._fail(answer.status_code, _error(cause, "This is S3's answer to the harness."))
            return
        self.send_response(answer.status_code)
        for name, value in answer.headers.items():
            if _RETURNED.fullmatch(name):
                self.send_header(name, value.encode(answer.headers.encoding).decode("latin-1"))
        is_chunked = "transfer-encoding" in answer.headers and self.command != "HEAD"
        if is_chunked:
            self.send_header("Transfer-Encoding", "chunked")
        elif self._unread or "content-length" not in answer.headers:
            self.send_header("Connection", "close")
        self.end_headers()
        for chunk in answer.iter_raw():
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
        if is_chunked:
            self.wfile.write(b"0\r\n\r\n")

    def _fail(self, status: int, body: bytes) -> None:
        for _ in self._body():  # A client that is still sending would not see the answer.
            pass
        self.send_response(status)
        self.send_header("Content-Type", "application/xml")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)


class _Signer(S3SigV4Auth):  # type: ignore[misc]
    def payload(self, request: AWSRequest) -> str:
        """The client's hash of the body, which S3 checks. So the body need not be held here."""
        return str(request.context[PAYLOAD_HASH])


def _error(code: str, message: str) -> bytes:
    return f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>".encode()


@functools.cache
def _client(certificates: str | None) -> httpx.Client:
    trusted = ssl.create_default_context()
    if certificates:
        trusted.load_verify_locations(cadata=certificates)
    return httpx.Client(
        verify=trusted,
        timeout=httpx.Timeout(SILENCE_SECONDS, connect=FIRST_CONTACT_SECONDS),
        limits=httpx.Limits(max_connections=None),
    )
