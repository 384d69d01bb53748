"""A small network that reads digits. bench.py calls `step` until its time is spent."""

import numpy as np

HIDDEN, BATCH, RATE = 64, 32, 0.05


class Model:
    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.first = 0.1 * random.standard_normal((144, HIDDEN))
        self.second = 0.1 * random.standard_normal((HIDDEN, 10))

    def logits(self, images: np.ndarray) -> np.ndarray:
        return np.maximum(images @ self.first, 0) @ self.second

    def step(self, images: np.ndarray, labels: np.ndarray, spent: float) -> None:
        """One step of training. `spent` is the share of the time that has gone."""
        rows = self.random.integers(len(labels), size=BATCH)
        inputs = images[rows]
        hidden = np.maximum(inputs @ self.first, 0)
        logits = hidden @ self.second
        error = np.exp(logits - logits.max(1, keepdims=True))
        error /= error.sum(1, keepdims=True)
        error[np.arange(BATCH), labels[rows]] -= 1
        behind = (error @ self.second.T) * (hidden > 0)
        self.second -= RATE / BATCH * hidden.T @ error
        self.first -= RATE / BATCH * inputs.T @ behind
