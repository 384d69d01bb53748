"""None of these gets as far as starting Ray."""

import socket
import subprocess
import sys
import threading

import pytest

from delegate.cluster import connection
from delegate.cluster.connection import connect
from delegate.runtime.errors import InputError, SetupError


@pytest.fixture
def port():
    """Ours, and not listening yet."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held


def address_of(port):
    return f"127.0.0.1:{port.getsockname()[1]}"


def test_without_ray_the_extra_is_named(port, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(SetupError, match=r"\.\[ray\]"):
        connect(address_of(port))


def test_the_local_default_never_imports_ray(tmp_path):
    code = (
        "import sys, delegate.cli.study, training.commands.rate\n"
        "from training.data.label import LabelSettings, label\n"
        "label('d', LabelSettings(positions=1, depth=1, workers=1))\n"
        "sys.exit('ray' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("address", ["", "local", "head", ":1", "a:99999", "ray://head:10001"])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(InputError, match="Write HOST:PORT"):
        connect(address)


def test_an_address_where_no_ray_answers_fails_at_once(port, monkeypatch):
    with pytest.raises(SetupError, match=r"no Ray cluster answers \(connection refused\)"):
        connect(address_of(port))

    def answer():
        with port.accept()[0] as client:
            client.recv(100)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n")

    port.listen()
    threading.Thread(target=answer, daemon=True).start()
    with pytest.raises(SetupError, match="something else answers"):
        connect(address_of(port))

    monkeypatch.setattr(connection, "SECONDS_TO_ANSWER", 0.05)
    with pytest.raises(SetupError, match="timed out"):
        connect(address_of(port))
