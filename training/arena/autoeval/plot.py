"""Rating against training."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from training.arena.autoeval.ledger import CheckpointRating, RatingTerms, Stage

_BOUND_MARKERS = {"lower": "^", "upper": "v"}


def draw(series: Mapping[Stage, Sequence[CheckpointRating]], plan: RatingTerms) -> bytes:
    """A PNG. A rating that is only a bound is a triangle that points to where the truth lies."""
    first = series["first"]
    counted = all(result.positions is not None for result in first)
    x = {r.checkpoint: (r.positions or 0) if counted else n for n, r in enumerate(first, 1)}
    styles: dict[Stage, tuple[str, str, str]] = {
        "first": ("every checkpoint", "C0", "o-"),
        "deep": (f"the promising, with {plan.deeper} times the search", "C1", "s"),
        "fresh": ("the best, on fresh games", "C2", "D"),
    }
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for stage, (label, colour, line) in styles.items():
        points = [(x[r.checkpoint], r.rating) for r in series[stage] if r.checkpoint in x]
        if sound := [(at, rating) for at, rating in points if not rating.withheld]:
            spans = [(r.elo - r.interval[0], r.interval[1] - r.elo) for _, r in sound]
            axes.errorbar(
                [at for at, _ in sound],
                [rating.elo for _, rating in sound],
                yerr=list(zip(*spans, strict=True)),
                fmt=line,
                color=colour,
                capsize=3,
                label=label,
            )
        for at, rating in points:
            if limit := rating.limit:
                axes.plot(at, limit[1], _BOUND_MARKERS[limit[0]], color=colour)
    axes.set_title(plan.scale, fontsize="medium", parse_math=False)
    axes.set(xlabel="positions trained on" if counted else "checkpoint", ylabel="rating (95%)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    if axes.containers:
        axes.legend()
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=120)
    return image.getvalue()
