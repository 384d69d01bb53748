"""What `delegate doctor` says of the chess tools.

A repository may have no use for them, so a mere absence is only reported here. It fails the
doctor where a study needs the tool.
"""

import os
import shutil

from delegate.runtime.diagnosis import Caveat
from delegate.runtime.errors import SetupError


def _engine() -> str:
    from engine.build import require_fresh_build

    require_fresh_build()
    return "built from the sources at hand"


def _stockfish() -> str | Caveat:
    from training.stockfish import VARIABLE, find_stockfish

    try:
        found = find_stockfish()
        low, high = found.range_of("UCI_Elo")
    except SetupError as error:
        if os.environ.get(VARIABLE):
            raise
        return Caveat("none", f"only labelling and rating need it. {error}")
    return f"{found.version} at {found.path}, with UCI_Elo from {low} to {high}"


def _gpu() -> str | Caveat:
    if not shutil.which("nvidia-smi"):  # Spares the seconds that torch takes to load.
        return Caveat("none", "there is no NVIDIA driver. All runs on the CPU")
    import torch

    from training.networks.devices import require_compiler, require_device

    try:
        require_device("cuda")
    except SetupError as error:
        return Caveat("warn", f"none that torch can use, though there is a driver. {error}")
    names = ", ".join(map(torch.cuda.get_device_name, range(torch.cuda.device_count())))
    try:
        require_compiler()
    except SetupError as error:
        return Caveat("warn", f"{names}. {error}")
    return f"{names}. `delegate bench --device cuda` checks every path on it"


CHECKS = {"engine": _engine, "Stockfish": _stockfish, "GPU": _gpu}
