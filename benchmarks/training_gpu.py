"""The whole trainer against its bare step on a batch that is already on the device.

python benchmarks/training_gpu.py [--device cuda] [--network resnet-20x256] [--steps 300]
"""

import argparse
import tempfile
import time

from training.data.synthetic import synthesize
from training.networks.modules import require_device
from training.networks.untrained import untrained
from training.trainer.feed import batches
from training.trainer.learner import Learner
from training.trainer.process import tuned_torch
from training.trainer.settings import TrainSettings, complete_recipe
from training.trainer.train import train


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--network", default="resnet-20x256")
    parser.add_argument("--batch-size", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=300)
    options = vars(parser.parse_args())
    steps = options.pop("steps")
    device, positions = require_device(options["device"]), steps * options["batch_size"]
    settings = TrainSettings(
        **options, epochs=2, max_positions=positions, validation_share=0, threads=1
    )

    with tempfile.TemporaryDirectory() as folder, tuned_torch(settings.threads):
        dataset = synthesize(f"{folder}/data", positions)
        # The second epoch, since the first pays for compiling.
        whole = train(f"{folder}/data", f"{folder}/run", settings).last_epoch
        recipe = complete_recipe(settings, options["network"], dataset)
        batch = next(batches(dataset.split(0)[0], recipe, device))
        learner = Learner(untrained(recipe.network), recipe, device, settings.compile)
        for count in (steps // 10 + 1, steps):
            began = time.monotonic()
            metrics = [learner.learn(batch, recipe.lr / 10) for _ in range(count)]
            metrics[-1].tolist()  # Waits for the device.
            bare = count * recipe.batch_size / (time.monotonic() - began)

    print(f"bare step: {bare:,.0f} positions/s")
    print(f"trainer:   {whole.positions_per_s:,.0f} positions/s")
    print(f"{whole.positions_per_s / bare:.0%} (target: at least 90%)")


if __name__ == "__main__":
    main()
