"""The chess commands. Importing this table imports none of them."""

from delegate.runtime.commands import Command
from training import READY

COMMANDS = [
    # A cloud job costs money, so it can be cancelled whatever state the engine is in.
    Command(
        name, f"training.commands.{target}", summary, "Chess", None if name == "cloud" else READY
    )
    for name, target, summary in [
        ("data", "data:app", "Label, import, merge and inspect datasets."),
        ("train", "train:train", "Train a network on a dataset."),
        ("match", "match:match", "Play two players against each other."),
        ("rate", "rate:rate", "Rate a player against the Stockfish ladder."),
        ("tune", "tune:tune", "Tune the search's constants by playing."),
        ("autoeval", "autoeval:autoeval", "Rate every checkpoint of a run."),
        ("selfplay", "selfplay:selfplay", "Improve a network by gated self-play."),
        ("uci", "uci:uci", "Run a player as a UCI engine."),
        ("bench", "bench:bench", "Measure the engine's speed."),
        ("cloud", "cloud:app", "Run training, autoeval or a study on cloud machines."),
    ]
]
