"""The training loop: epochs of steps, each followed by validation, reports and a checkpoint."""

import math
from contextlib import closing
from time import monotonic
from typing import NoReturn

import numpy as np
import torch

from delegate.runtime import hashing
from delegate.runtime.errors import TrainingError
from delegate.runtime.output import duration, note
from delegate.runtime.progress import Report
from training.trainer import decisions, reports
from training.trainer.feed import batches
from training.trainer.learner import Learner
from training.trainer.losses import METRICS
from training.trainer.process import stop
from training.trainer.provenance import Datasets
from training.trainer.ranks import Ranks
from training.trainer.run import TrainingRun
from training.trainer.state import Epoch, EpochSums

STEPS_BETWEEN_CHECKS = 16
"""Reading the loss makes the CPU wait for a GPU, so it is not done at every step."""
SECONDS_BETWEEN_PLOTS = 30


class Loop:
    def __init__(
        self, run: TrainingRun, datasets: Datasets, ranks: Ranks, signals: list[int], report: Report
    ) -> None:
        self.run, self.store, self.recipe, self.state = run, run.store, run.recipe, run.state
        self.ranks, self.signals, self.report = ranks, signals, report
        self.device = ranks.device(run.settings.device)
        dataset = datasets.training
        learnt, _ = dataset.sides(run.holdout.below)
        self.training = dataset.select(learnt, run.recipe.max_positions)
        self.validation = (datasets.validation or dataset).select(run.holdout.spans)
        self.learner = Learner(run.latest, run.recipe, self.device, run.settings.compile, ranks)
        self._rehearse()
        self._ticked = self._saved = self._plotted = monotonic()
        self._signal = 0

    def finish(self) -> None:
        while self.state.ending is None:
            self._train_epoch()
            self._close_epoch(self._validate())

    def _rehearse(self) -> None:
        """Fetch the first data and compile before the clock starts: the budget is for training."""
        last_full_batch = max(len(self.training) - self.recipe.batch_size, 0)
        place = len(self.state.history), min(self.state.tally.positions, last_full_batch)
        with closing(batches(self.training, self.recipe, self.device, *place, self.ranks)) as feed:
            self.learner.rehearse(next(feed))

    def _train_epoch(self) -> None:
        state, recipe, tally = self.state, self.recipe, self.state.tally
        # The sums stay on the device, and reach the tally only when they are looked at.
        sums = torch.tensor(
            [tally.sums.get(name, 0) for name in METRICS], dtype=torch.float64, device=self.device
        )
        self._tick()
        self._agree()
        seconds = state.seconds
        for batch in batches(
            self.training, recipe, self.device, len(state.history), tally.positions, self.ranks
        ):
            waited = self._tick()
            if tally.positions and decisions.out_of_time(recipe, seconds):
                break
            size = min(recipe.batch_size, len(self.training) - tally.positions)
            spent = decisions.share_spent(recipe, self._epochs(size / 2), seconds)
            state.lr = decisions.learning_rate(recipe, spent)
            if self.run.latest.architecture.draws_at_random:  # So that a resumed run draws alike.
                torch.manual_seed(hashing.seed_from(recipe.seed, f"{state.step} {self.ranks.rank}"))
            sums.add_(self.learner.learn(batch, state.lr), alpha=size)
            state.step += 1
            state.positions += size
            tally.positions += size

            tally.seconds += waited + self._tick()
            tally.seconds_waiting += waited
            due, seconds = self._agree(), state.seconds
            if due or state.step % STEPS_BETWEEN_CHECKS == 0:
                tally.sums = self._finite(sums)
                loss = tally.sums["loss"] / tally.positions
                self.report(100 * spent, f"epoch {len(state.history) + 1}, loss {loss:.4f}")
            if due:
                self._save()
                tally.seconds += self._tick()
        tally.sums = self._finite(sums)
        tally.seconds += self._tick()

    def _validate(self) -> dict[str, float]:
        if not len(self.validation):
            return {}
        sums = torch.zeros(len(METRICS), dtype=torch.float64, device=self.device)
        left = len(self.validation)
        for batch in batches(self.validation, self.recipe, self.device, ranks=self.ranks):
            if self._agree() and self._signal:
                self._save()
            sums.add_(self.learner.assess(batch), alpha=min(self.recipe.batch_size, left))
            left -= self.recipe.batch_size
        return {f"val_{name}": x / len(self.validation) for name, x in self._finite(sums).items()}

    def _close_epoch(self, validated: dict[str, float]) -> None:
        self._tick()
        self._agree()
        state, tally = self.state, self.state.tally
        figures = {name: total / tally.positions for name, total in tally.sums.items()}
        epoch = Epoch.model_validate(
            figures
            | validated
            | {
                "epoch": len(state.history) + 1,
                "step": state.step,
                "positions": state.positions,
                "lr": state.lr,
                "epoch_time_s": tally.seconds,
                "elapsed_s": state.seconds,
                "positions_per_s": tally.positions / tally.seconds,
                "data_wait_share": tally.seconds_waiting / tally.seconds,
            }
        )
        state.history.append(epoch)
        losses = [entry.judged_loss for entry in state.history]
        epoch.plateau = decisions.on_plateau(losses, self.recipe.patience)
        state.tally, state.ending = EpochSums(), decisions.ending(self.recipe, state)
        # Reports come first. After a crash between the two, the epoch ends again and redoes them.
        self.ranks.by_leader(lambda: self._publish(epoch))
        # The time of the reports, which load their libraries at first, is not training's.
        self._ticked = monotonic()
        self._save()

    def _publish(self, epoch: Epoch) -> None:
        self._announce(epoch)
        reports.write_history(self.store, self.state.history)
        reports.write_events(self.store, epoch)
        if self.state.ending or self._ticked - self._plotted > SECONDS_BETWEEN_PLOTS:
            reports.write_plot(self.store, self.state.history, self.recipe.network)
            self._plotted = self._ticked

    def _announce(self, epoch: Epoch) -> None:
        held_out = "" if epoch.val_loss is None else f" (validation {epoch.val_loss:.4f})"
        note(
            f"epoch {epoch.epoch}: loss {epoch.loss:.4f}{held_out}, top-1 {epoch.top1_acc:.1%}, "
            f"{epoch.positions_per_s:,.0f} positions/s, {duration(epoch.elapsed_s)} in all"
        )
        if epoch.plateau:
            cure = "Stopping." if self.state.ending else "--stop-on-plateau would end the run here."
            note(f"warning: a plateau: no better loss in {self.recipe.patience} epochs. {cure}")

    def _agree(self) -> bool:
        """Take over the leader's clock, and any rank's signal. True if a checkpoint is due."""
        overdue = self._ticked - self._saved > 60 * self.run.settings.checkpoint_minutes
        clock = (self.state.seconds, overdue) if self.ranks.leads else (0, 0)
        self.state.seconds, due, number = self.ranks.highest(*clock, max(self.signals, default=0))
        self._signal = int(number)
        return bool(due or number)

    def _save(self) -> None:
        self.ranks.by_leader(self._checkpoint)

    def _checkpoint(self) -> None:
        """Write a checkpoint, and stop if a signal has asked for that."""
        weights = self.learner.weights()
        if not all(np.isfinite(tensor).all() for tensor in weights.values()):
            self._diverge()
        self._tick()
        self.run.save(weights, self.learner.optimizer.state(), self._epochs(0))
        self._saved = monotonic()
        if (self._signal or self.signals) and self.state.ending is None:
            stop(self.signals, self.run.latest.source)

    def _epochs(self, ahead: float) -> float:
        return (self.state.positions + ahead) / len(self.training)

    def _tick(self) -> float:
        """Add the time since the last tick to the run's, and return it."""
        before, self._ticked = self._ticked, monotonic()
        self.state.seconds += self._ticked - before
        return self._ticked - before

    def _finite(self, sums: torch.Tensor) -> dict[str, float]:
        totals = dict(zip(METRICS, sums.tolist(), strict=True))
        if not math.isfinite(totals["loss"]):
            self.ranks.by_leader(self._diverge)
        return totals

    def _diverge(self) -> NoReturn:
        cure = "No checkpoint had been written. Run the command again with a lower --lr."
        if self.run.latest.step is not None:
            good = self.run.latest.source
            cure = f"{good} is intact. Start a new run with --init-from that, and a lower --lr."
        raise TrainingError(f"The loss or a weight became NaN by step {self.state.step}. {cure}")
