import pytest


@pytest.fixture(autouse=True)
def sandboxed(needs_sandbox):
    """Every test in this folder needs one."""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's, with a key in it."""
    (folder := tmp_path / "user").mkdir()
    (folder / ".ssh").mkdir()
    (folder / ".ssh/id_ed25519").write_text("canary-key")
    monkeypatch.setenv("HOME", str(folder))
    return folder
