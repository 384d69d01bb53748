"""What a run shows of itself: `train_history.json`, a plot, and TensorBoard's events."""

import io
import json
import struct
import time
from collections.abc import Sequence

from delegate.runtime.store import Store
from training.trainer.state import Epoch

HISTORY = "train_history.json"
PLOT = "train_history.png"
PANELS = {
    "policy_loss": "Policy loss",
    "value_loss": "Value loss",
    "top1_acc": "Top-1 accuracy",
    "lr": "Learning rate",
}


def write_history(store: Store, history: Sequence[Epoch]) -> None:
    store.write(HISTORY, json.dumps([epoch.model_dump() for epoch in history], indent=2) + "\n")


def write_events(store: Store, epoch: Epoch) -> None:
    """One file an epoch: a store cannot append, and an epoch that is run again replaces its own."""
    from tensorboardX.proto.event_pb2 import Event
    from tensorboardX.record_writer import masked_crc32c

    event = Event(wall_time=time.time(), step=epoch.step)
    for name, figure in epoch.model_dump(exclude={"version", "step"}, exclude_none=True).items():
        event.summary.value.add(tag=name, simple_value=float(figure))
    record = event.SerializeToString()
    parts = (struct.pack("<Q", len(record)), record)
    framed = b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
    store.write(f"tensorboard/events.out.tfevents.{epoch.epoch:06}", framed)


def write_plot(store: Store, history: Sequence[Epoch], title: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), layout="tight")
    figure.suptitle(title)
    steps = [epoch.step for epoch in history]
    for place, (key, label) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(2, 2, place, title=label, xlabel="Step")
        for name, side in ((key, "training"), (f"val_{key}", "validation")):
            if getattr(history[0], name, None) is not None:
                axes.plot(steps, [getattr(epoch, name) for epoch in history], ".-", label=side)
    figure.axes[0].legend()
    image = io.BytesIO()
    figure.savefig(image, format="png")
    store.write(PLOT, image.getvalue())
