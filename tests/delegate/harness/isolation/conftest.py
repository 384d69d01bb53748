import os

import pytest

from delegate.harness.isolation import sandbox


@pytest.fixture(autouse=True)
def sandboxed():
    """In CI a missing sandbox is a failure. It is missing inside another, when run by root."""
    if sandbox.obstacle() and not os.environ.get("CI"):
        pytest.skip(sandbox.obstacle())


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's, with a key in it."""
    (folder := tmp_path / "user").mkdir()
    (folder / ".ssh").mkdir()
    (folder / ".ssh/id_ed25519").write_text("canary-key")
    monkeypatch.setenv("HOME", str(folder))
    return folder
