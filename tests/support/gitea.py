"""A real Gitea on loopback."""

import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx
from programs import provided

from project import wait_for

USER, PASSWORD = "team", "made-up-Password-1"
SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


@contextmanager
def serving(folder):
    """Yields a client of its API, as its only user."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "app.ini").write_text(SETTINGS.format(folder=folder, port=port))
    gitea = [provided("gitea"), "--config", folder / "app.ini", "--work-path", folder]
    place = {"cwd": folder, "env": {"HOME": str(folder), "PATH": "/usr/bin:/bin", "USER": "git"}}
    user = ["--username", USER, "--password", PASSWORD, "--email", "team@example.invalid"]
    for words in (["migrate"], ["admin", "user", "create", *user, "--must-change-password=false"]):
        subprocess.run([*gitea, *words], check=True, capture_output=True, **place)
    api = httpx.Client(
        base_url=f"http://127.0.0.1:{port}/api/v1",
        auth=(USER, PASSWORD),
        trust_env=False,
        timeout=60,
    )

    def is_up():
        with suppress(httpx.HTTPError):
            return api.get("/version").is_success

    with api, subprocess.Popen([*gitea, "web"], stdout=subprocess.DEVNULL, **place) as server:
        try:
            wait_for(is_up, 60)
            yield api
        finally:
            server.kill()
