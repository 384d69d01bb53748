"""Trains model.py for a fixed time on noisy, shifted drawings of digits. Prints its loss on others.

Only numpy is needed. DELEGATE_SEED draws the data and the first weights.
"""

import json
import os
import time

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from model import Model

CPU_SECONDS = 0.3
SIDE = 12
# Each digit as the segments of a display: top, upper right, lower right, bottom, and so on round.
SEGMENTS = ("abcdef", "bc", "abdeg", "abcdg", "bcfg", "acdfg", "acdefg", "abc", "abcdefg", "abcdfg")
STROKES = {
    "a": np.s_[0, :5], "g": np.s_[3, :5], "d": np.s_[6, :5],
    "f": np.s_[:4, 0], "b": np.s_[:4, 4], "e": np.s_[3:7, 0], "c": np.s_[3:7, 4],
}  # fmt: skip


def drawings(count: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    shapes = np.zeros((10, SIDE - 6, SIDE - 4, SIDE, SIDE), np.float32)
    for digit, down, right in np.ndindex(shapes.shape[:3]):
        for segment in SEGMENTS[digit]:
            shapes[digit, down, right, down:, right:][STROKES[segment]] = 1
    labels, downs, rights = (random.integers(size, size=count) for size in shapes.shape[:3])
    noise = random.standard_normal((count, SIDE, SIDE), np.float32)
    return (shapes[labels, downs, rights] + 0.35 * noise).reshape(count, -1), labels


def main() -> None:
    random = np.random.default_rng(int(os.environ.get("DELEGATE_SEED", "0")))
    training, (images, labels) = drawings(10_000, random), drawings(3000, random)
    began = time.process_time()
    model = Model(np.random.default_rng(random.integers(2**32)))
    while (spent := (time.process_time() - began) / CPU_SECONDS) < 1:
        model.step(*training, spent)
    if spent > 1.2:
        raise SystemExit("A step ran well past the time allowed.")
    logits = model.logits(images).astype(np.float64)
    logits -= logits.max(1, keepdims=True)
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(len(labels)), labels]
    print(json.dumps({"val_loss": losses.mean()}))


if __name__ == "__main__":
    main()
