"""A real S3 server on loopback, and for each test a fresh bucket behind a line that can be cut."""

import os
import re
import secrets
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ACCESS_KEY = "testing"
OFFLINE = {
    "AWS_ACCESS_KEY_ID": ACCESS_KEY,
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "NO_PROXY": "127.0.0.1",
    "no_proxy": "127.0.0.1",
}
_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) (/\S*) HTTP/1\.1\r\n")


class Bucket:
    """`url` names it, for a process with `environment`, whose traffic passes through here."""

    def __init__(self, name, server_port):
        self.url = f"s3://{name}"
        self.requests = []
        """Such as `GET /bucket/key`."""
        self.downloaded = 0
        self.on_request = lambda request: None
        """Called before a request is passed on, so it can hold that one up."""
        self.loses_answer = lambda request: False
        self.fails = lambda request: False
        """Whether to answer 503 instead."""
        self.rewrite = lambda start: start
        """Gets the first bytes of each request, with its headers."""
        self.seconds_a_megabyte = 0
        self.down = threading.Event()
        self._allowance = None
        self._server = ("127.0.0.1", server_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.environment = OFFLINE | {"AWS_ENDPOINT_URL": self.endpoint}
        threading.Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def outage(self):
        self.down.set()
        try:
            yield
        finally:
            self.restore()

    def cut_after(self, count):
        """Start an outage in the first upload that gets past `count` bytes. It sets `down`."""
        self._allowance = count

    def restore(self):
        self._allowance = None
        self.down.clear()

    def close(self):
        _hang_up(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        """moto closes a connection after one request."""
        with suppress(OSError), client, socket.create_connection(self._server) as server:
            for side in (client, server):
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            data = client.recv(2**16)
            if self.down.is_set() or not (found := _REQUEST.match(data)):
                return
            request = b" ".join(found.groups()).decode()
            self.requests.append(request)
            self.on_request(request)
            if self.fails(request):
                _answer_busy(client, data)
                return
            data = self.rewrite(data)
            threading.Thread(target=self._send, args=[data, client, server], daemon=True).start()
            while (data := server.recv(2**16)) and not self.down.is_set():
                if self.loses_answer(request):
                    break
                self.downloaded += len(data)
                client.sendall(data)
            _hang_up(client, server)

    def _send(self, data, client, server):
        sent = 0
        with suppress(OSError):
            while data and not self.down.is_set():
                sent += len(data)
                if (allowance := self._allowance) is not None and sent > allowance:
                    server.sendall(data[: allowance - sent])
                    self.down.set()
                    break
                time.sleep(self.seconds_a_megabyte * len(data) / 1e6)
                server.sendall(data)
                data = client.recv(2**16)
        _hang_up(client, server)


class Server:
    def __init__(self, port):
        self._port = port

    def bucket(self):
        name = f"bucket-{secrets.token_hex(6)}"
        signed = f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY}/20240101/us-east-1/s3/aws4_request"
        request = urllib.request.Request(
            f"http://127.0.0.1:{self._port}/{name}", None, {"Authorization": signed}, method="PUT"
        )
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()
        return Bucket(name, self._port)


@contextmanager
def serving():
    command = [sys.executable, Path(__file__).with_name("s3_server.py"), ACCESS_KEY]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | OFFLINE
    ) as process:
        yield Server(int(process.stdout.readline()))


@pytest.fixture(scope="session")
def s3_server():
    with serving() as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """A fresh bucket. This process and its children reach it, and no other S3."""
    bucket = s3_server.bucket()
    for name, value in bucket.environment.items():
        monkeypatch.setenv(name, value)
    yield bucket
    bucket.close()


def _answer_busy(client, data):
    head, _, body = data.partition(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: (\d+)", head)
    left = int(length[1]) - len(body) if length else 0
    while left > 0 and (data := client.recv(2**16)):
        left -= len(data)
    client.sendall(b"HTTP/1.1 503 Slow Down\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")


def _hang_up(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
