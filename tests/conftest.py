import json
import os

import pytest
from hypothesis import HealthCheck, settings
from s3 import s3, s3_server  # noqa: F401 (fixtures)

from delegate.harness.isolation import sandbox
from delegate.harness.workspace import boundary
from delegate.runtime.git import LOCATING_VARIABLES

USERS_OWN = (
    *("OPENCODE_", "DELEGATE_STORE", "DELEGATE_CLOUD", "DELEGATE_CHECKOUT", "DELEGATE_SANDBOX"),
    "AWS_",
)
# So that a run passes its preflight, in the tests that start no agent.
NEVER_CALLED = {
    "model": "never/called",
    "provider": {"never": {"options": {"baseURL": "http://model.invalid/v1"}}},
}

# The workers share the cores, on which a thread that spins while it waits only wastes them.
os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_NUM_THREADS="1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def apart_from_the_user(tmp_path_factory):
    """No test reads the user's git config, opencode settings or keys, or writes to their cache."""
    home = tmp_path_factory.mktemp("home")
    (home / "gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
    )
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name in LOCATING_VARIABLES or name.startswith(USERS_OWN):
                patch.delenv(name)
        patch.setenv("GIT_CONFIG_GLOBAL", str(home / "gitconfig"))
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("XDG_CACHE_HOME", str(home / "cache"))
        patch.setenv("XDG_CONFIG_HOME", str(home / "config"))
        patch.setenv("OPENCODE_AUTH_CONTENT", "{}")
        patch.setenv("OPENCODE_CONFIG_CONTENT", json.dumps(NEVER_CALLED))
        if sandbox.obstacle() and not os.environ.get("CI"):
            patch.setenv(boundary.SWITCH, "off")
        # Or matplotlib would list the machine's fonts again in each test that has its own cache.
        patch.setenv("MPLCONFIGDIR", str(home / "matplotlib"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        yield
