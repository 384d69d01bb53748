import json
import os
import sys

import pytest
from hypothesis import HealthCheck, settings
from programs import new_bwrap, new_git  # noqa: F401 (fixtures)
from s3 import s3, s3_server  # noqa: F401 (fixtures)

from delegate.harness.isolation import sandbox
from delegate.harness.workspace import boundary
from delegate.runtime.git import LOCATING_VARIABLES

IS_CI = bool(os.environ.get("CI"))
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
# An agent lives for seconds here, which is too short for Bun's optimizing compiler to pay.
os.environ.update(BUN_JSC_useDFGJIT="0", BUN_JSC_useConcurrentGC="0", BUN_JSC_numberOfGCMarkers="1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def has_gpu():
    import torch

    return torch.cuda.is_available()


# The markers for what CI cannot have. There, any other skip is a failure.
BEYOND_CI = {
    "gpu": ("needs a GPU", has_gpu),
    "macos": ("needs macOS", lambda: sys.platform == "darwin"),
}
MAY_SKIP = pytest.StashKey[bool]()


def pytest_configure(config):
    for marker, (reason, _) in BEYOND_CI.items():
        config.addinivalue_line("markers", f"{marker}: {reason}, and may skip in CI")


def pytest_runtest_setup(item):
    for marker, (reason, is_here) in BEYOND_CI.items():
        if item.get_closest_marker(marker) and not is_here():
            item.stash[MAY_SKIP] = True
            pytest.skip(f"{item.nodeid} {reason}")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if MAY_SKIP in item.stash else failed_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return failed_if_skipped_in_ci((yield))


def failed_if_skipped_in_ci(report):
    if IS_CI and report.skipped:
        # pytest reports an expected failure as a skip, and would not count it as a failure.
        expected = vars(report).pop("wasxfail", None)
        reason = report.longrepr[2] if expected is None else f"Expected to fail: {expected}"
        report.outcome = "failed"
        report.longrepr = f"{reason}\nWith CI set, every test must run and pass."
    return report


@pytest.fixture
def needs_sandbox():
    """There is none inside another sandbox, when run by root."""
    if sandbox.obstacle():
        pytest.skip(sandbox.obstacle())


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
        if sandbox.obstacle() and not IS_CI:
            patch.setenv(boundary.SWITCH, "off")
        # Or matplotlib would list the machine's fonts again in each test that has its own cache.
        patch.setenv("MPLCONFIGDIR", str(home / "matplotlib"))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, os.devnull)
        yield
