"""What a machine proves before it works: `python -m training.cloud.preflight CODE GPUS STOCKFISH`.

It runs in the interpreter, the folder and the environment of the work itself.
"""

import sys

from delegate.cloud.archive import require_code
from delegate.runtime.errors import DelegateError, SetupError
from delegate.runtime.output import note
from engine.build import require_fresh_build
from training.cloud import PACKAGES
from training.stockfish import find_stockfish

NO_STOCKFISH = "-"


def preflight(code: str, gpus: int, stockfish: str) -> None:
    require_code(PACKAGES, code)
    require_fresh_build()
    for index in range(gpus):
        note(f"GPU {index}: {_proven_gpu(index)}")
    if stockfish != NO_STOCKFISH:
        found = find_stockfish()
        note(f"{found.name}, {found.sha256[:12]}")
        if found.name != stockfish:
            note(f"warning: the job came from {stockfish}, whose ratings are on another scale.")


def _proven_gpu(index: int) -> str:
    import torch

    from training.networks.devices import require_device

    device = require_device(f"cuda:{index}")
    try:
        # torch also lists a GPU for which it has no kernels.
        torch.ones(8, 8, device=device).square().sum().item()
    except RuntimeError as error:
        raise SetupError(f"torch cannot compute on {device}: {error}") from error
    return torch.cuda.get_device_name(device)


if __name__ == "__main__":
    try:
        preflight(sys.argv[1], int(sys.argv[2]), sys.argv[3])
    except DelegateError as error:
        note(f"error: {error}")
        sys.exit(error.exit_code)
