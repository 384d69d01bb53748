"""Whether a GPU can be used and, where it cannot, the cause and its cure."""

import os
import shutil
import subprocess
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

from delegate.runtime.errors import DelegateError, InputError, SetupError

LEAST_DRIVER = {12: 525, 13: 580}
"""For each major version of CUDA."""
OLDER_TORCH = (
    "install delegate with a torch for CUDA 12, which runs on driver 525 and on older GPUs: "
    "`uv tool install --force . --with torch==2.7.1`. In a checkout's .venv, run `uv pip install "
    "torch==2.7.1` and export UV_NO_SYNC=1, so that neither `make` nor `uv run` undoes it"
)


def require_device(name: str) -> torch.device:
    """The device, or an error at once: nothing falls back to the CPU."""
    if name == "cpu":
        return torch.device(name)
    kind, colon, number = name.partition(":")
    if kind != "cuda" or (colon and not number.isdecimal()):
        raise InputError(f"{name!r:.40} is not a device. Name cpu, cuda or cuda:N.")
    index, found = int(number or 0), torch.cuda.device_count() if torch.cuda.is_available() else 0
    cause = _why_absent(found) if index >= found else _why_unusable(index)
    if cause:
        raise SetupError(f"The device {name} was asked for, but {cause}. Or set the device to cpu.")
    return torch.device(kind, index)


def require_compiler() -> None:
    """torch.compile on a GPU first builds a C module against Python's headers."""
    compilers = [os.environ["CC"]] if os.environ.get("CC") else ["gcc", "clang"]
    headers = Path(sysconfig.get_path("include"), "Python.h")
    lacking = [] if any(map(shutil.which, compilers)) else ["a C compiler"]
    if not headers.exists():
        lacking.append(f"Python's headers ({headers})")
    if lacking:
        raise SetupError(
            f"Compiling a network needs {' and '.join(lacking)}. Run `apt install build-essential "
            "python3-dev`, or train more slowly with --no-compile."
        )


@contextmanager
def explaining_failures(to_save_memory: str) -> Iterator[None]:
    """Turn a full GPU, or a compiler that fails, into a message."""
    try:
        yield
    except torch.OutOfMemoryError as error:
        said = ". ".join(str(error).split(". ")[:3])
        raise DelegateError(
            f"The GPU is out of memory. {to_save_memory}, or end what else uses it: see "
            f"nvidia-smi. ({said:.300})"
        ) from error
    except RuntimeError as error:
        if not type(error).__module__.startswith(("torch._dynamo", "torch._inductor")):
            raise
        said = " ".join(str(error).split())
        raise SetupError(f"torch.compile failed. Try --no-compile. ({said:.400})") from error


def _why_absent(found: int) -> str:
    if found:
        return f"torch finds only {found}, counting from cuda:0"
    if not torch.version.cuda:
        return "this torch has no CUDA. Install a build that has"
    driver, needed = _driver(), LEAST_DRIVER.get(int(torch.version.cuda.split(".")[0]), 0)
    if driver is None:
        return "there is no NVIDIA driver that nvidia-smi can reach. Install one"
    if driver < needed:
        return (
            f"torch {torch.__version__} needs driver {needed}, and this is {driver}. Update the "
            f"driver, or {OLDER_TORCH}"
        )
    return f"torch finds no GPU under driver {driver}. Check CUDA_VISIBLE_DEVICES"


def _why_unusable(index: int) -> str | None:
    major, minor = torch.cuda.get_device_capability(index)
    built = [
        int(name.partition("_")[2].rstrip("af"))
        for name in torch.cuda.get_arch_list()
        if name.startswith("sm_")
    ]
    if 10 * major + minor >= min(built, default=0):
        return None
    return (
        f"torch {torch.__version__} has no kernels for a {torch.cuda.get_device_name(index)}, "
        f"which is older than sm_{min(built)}. To use it, {OLDER_TORCH}"
    )


def _driver() -> int | None:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
        return int(subprocess.check_output(query, text=True, timeout=30).partition(".")[0])
    return None
