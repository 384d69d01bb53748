"""What one confined command sees of the file system."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple


class Swap(NamedTuple):
    """A folder of the sandbox's own, which stands in place of the user's."""

    path: Path
    source: Path
    writable: bool = True


@dataclass(frozen=True)
class Walls:
    """Nothing exists but what is listed. Where entries nest, the innermost decides."""

    readable: Sequence[Path] = ()
    writable: Sequence[Path] = ()
    hidden: Sequence[Path] = ()
    """Empty and read-only, even inside something readable."""
    swapped: Sequence[Swap] = ()
    layered: Sequence[Swap] = ()
    """The user's files show through, and changes go to `source`."""

    def __add__(self, other: "Walls") -> "Walls":
        names = (field.name for field in fields(self))
        return Walls(*([*getattr(self, name), *getattr(other, name)] for name in names))


def gpus() -> list[Path]:
    """Their devices. A sandbox forbids the setuid program that makes CUDA's at its first use."""
    is_unmade = Path("/proc/driver/nvidia").exists() and not Path("/dev/nvidia-uvm").exists()
    if is_unmade and (program := shutil.which("nvidia-modprobe")):
        subprocess.run([program, "--unified-memory", "--create-nvidia-device-file=0"], check=False)
    patterns = ("nvidia*", "dri", "kfd", "dxg")
    return [path for pattern in patterns for path in Path("/dev").glob(pattern)]


def has_gpu() -> bool:
    """One to compute on. Any display has `dri`, and WSL has `dxg` whatever the card."""
    names = {device.name for device in gpus()}
    has_cuda_in_wsl = "dxg" in names and Path("/usr/lib/wsl/lib/libcuda.so.1").exists()
    return has_cuda_in_wsl or bool(names - {"dri", "dxg"})
