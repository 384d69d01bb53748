"""One scale for every teacher's scores.

What Stockfish calls a pawn differs by version, and the trainer's temperature and value scale are in
pawns. So another teacher scores some positions, and is converted to the reference's centipawns.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from delegate.runtime.errors import SetupError
from engine._native.data import best_scores
from training.data.manifest import Origin
from training.stockfish import Stockfish

REFERENCE = "Stockfish 15.1"
SAMPLE = Path(__file__).with_name("calibration.json")
"""Positions from the games of `delegate data label`, each with the reference's score."""
DEPTH, HASH = 8, {"Hash": "1"}
PLAUSIBLE = (0.2, 5)
FACTOR = "score_factor"
"""Its key in a dataset's recipe."""


def factor_for(teacher: Stockfish, options: Mapping[str, str]) -> float:
    """What the teacher's centipawns are multiplied by."""
    if teacher.name == REFERENCE:
        return 1.0
    reference: dict[str, int] = json.loads(SAMPLE.read_text())
    own = best_scores(
        [str(teacher.path)], list((dict(options) | HASH).items()), list(reference), DEPTH
    )
    # The middle of the sizes, since one engine may see a win where the other does not.
    factor = _middle(list(reference.values())) / max(_middle(own), 1)
    if not PLAUSIBLE[0] < factor < PLAUSIBLE[1]:
        raise SetupError(
            f"The scores of {teacher.name} are unlike centipawns: {REFERENCE}'s are {factor:.2g} "
            "times as large. To store them as they are, pass --no-calibrate."
        )
    return round(factor, 3)


def scale_of(origin: Origin) -> str | None:
    """Whose centipawns a teacher's labels are in. None for any other data."""
    if origin.kind != "label":
        return None
    return REFERENCE if FACTOR in origin.recipe else str(origin.recipe.get("engine"))


def _middle(scores: list[int]) -> int:
    sizes, fifth = sorted(map(abs, scores)), len(scores) // 5
    return sum(sizes[fifth:-fifth])
