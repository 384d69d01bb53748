"""The names that chess adds, so that the light install can say how to get what it lacks."""

COMMANDS = (
    "data",
    "train",
    "match",
    "rate",
    "tune",
    "autoeval",
    "selfplay",
    "uci",
    "bench",
    "cloud",
)
KINDS = ("label", "import", "train", "loss", "match", "rate", "selfplay", "bench")

NOT_INSTALLED = (
    "comes with chess, which this light install leaves out. To add it, install Rust, and run "
    "`uv tool install .` in a clone of delegate."
)
