import base64
import functools
import hashlib
import http.server
import json
import subprocess
import tarfile
import threading

import pytest

from delegate.harness.backends.opencode import binary, install
from delegate.runtime.errors import SetupError


def program(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


@pytest.fixture
def registry(tmp_path, monkeypatch):
    """Publishes a package on loopback, under a checksum of the test's choosing."""
    with tarfile.open(tmp_path / "p.tgz", "w:gz") as tar:
        tar.add(program(tmp_path / "built", "echo fetched"), "package/bin/opencode")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("npm_config_registry", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")

        def publish(content):
            digest = base64.b64encode(hashlib.sha512(content).digest()).decode()
            dist = {"tarball": f"{address}/p.tgz", "integrity": f"sha512-{digest}"}
            listing = {"versions": {binary.TESTED: {"dist": dist}}}
            (tmp_path / install._package()).write_text(json.dumps(listing))

        yield publish
        server.shutdown()


@pytest.mark.parametrize(
    ("script", "message"),
    [
        *((f"echo {v}", f"{v}, which is not known") for v in ("1.14.34", "1.15.0", "3.0.1")),
        ("exit 1", "does not run"),
    ],
)
def test_an_unusable_opencode_on_path_is_named_and_then_bypassed(tmp_path, script, message):
    program(tmp_path / "bin/opencode", script)
    with pytest.raises(SetupError, match=f"{message}.*doctor --install"):
        binary.find()

    program(binary.own_copy(), "")
    assert binary.find() == (binary.own_copy(), binary.TESTED)


def test_the_one_on_path_comes_first(tmp_path):
    program(binary.own_copy(), "")

    assert (program(tmp_path / "bin/opencode", "echo 1.99.0"), "1.99.0") == binary.find()


def test_only_an_intact_download_is_installed(tmp_path, registry):
    registry(b"something else")
    with pytest.raises(SetupError, match="damaged"):
        install.install()
    assert not binary.own_copy().exists()

    registry((tmp_path / "p.tgz").read_bytes())
    assert subprocess.check_output([install.install()]) == b"fetched\n"
