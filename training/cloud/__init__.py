"""What a cloud job must know of chess: what to send, what to check, and what counts as progress."""

PACKAGES = ("delegate", "training", "engine")
