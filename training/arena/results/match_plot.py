"""A match's Elo difference over its games and, under a sequential test, its LLR."""

import io
import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from training.arena.results.match_result import RunningResult
from training.arena.results.pgn import Pair
from training.arena.statistics.elo import HORIZON, EloEstimate
from training.arena.statistics.sprt import Sprt

MOST_POINTS = 200


def draw(pairs: Sequence[Pair], image_format: str = "png") -> bytes:
    """Each point is what the match would have reported, had it ended there."""
    tags = pairs[0][0].tags
    test = Sprt.from_tag(tags["Sprt"])
    running, estimates, ratios = RunningResult(test), {}, {0: 0.0}
    stride = math.ceil(len(pairs) / MOST_POINTS)
    for count in range(stride, len(pairs) + stride, stride):
        running.catch_up(pairs[:count])
        if running.card.counted_pairs:
            estimates[running.card.games] = running.estimate()[0]
        if test:
            ratios[running.card.games] = test.llr(running.card.evidence)

    figure = Figure(figsize=(8, 6.5 if test else 4.5), layout="constrained")
    panels = figure.subplots(2 if test else 1, sharex=True, squeeze=False)[:, 0]
    panels[0].set_title(f"{tags['White']} against {tags['Black']}", parse_math=False, wrap=True)
    _draw_elo(panels[0], estimates)
    if test:
        _draw_llr(panels[1], ratios, test)
    panels[-1].set(xlabel="games", xlim=(0, 1.02 * running.card.games))
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True))
    image = io.BytesIO()
    figure.savefig(image, format=image_format, dpi=120)
    return image.getvalue()


def _draw_elo(axes: Axes, estimates: dict[int, EloEstimate]) -> None:
    games, found = list(estimates), list(estimates.values())
    low, high = ([each.interval[end] for each in found] for end in (0, 1))
    axes.fill_between(games, low, high, alpha=0.2, linewidth=0)
    axes.plot(games, [each.elo for each in found], marker="o", markevery=[len(games) - 1])
    axes.axhline(0, color="black", linewidth=0.8)
    # The first intervals are so wide that they would flatten the rest.
    later = [value for each in found[len(found) // 5 :] for value in (each.elo, *each.interval)]
    shown = [0, *(value for value in later if abs(value) < HORIZON)]
    axes.set(ylabel="Elo difference (95%)", ylim=(1.1 * min(shown) - 10, 1.1 * max(shown) + 10))
    axes.grid(alpha=0.3)


def _draw_llr(axes: Axes, ratios: dict[int, float], test: Sprt) -> None:
    lower, upper = test.limits
    axes.plot(list(ratios), list(ratios.values()))
    axes.axhline(upper, color="C2", linestyle="--", label=f"H1: {test.elo1:g} {test.model} Elo")
    axes.axhline(lower, color="C3", linestyle="--", label=f"H0: {test.elo0:g} {test.model} Elo")
    axes.set(ylabel="LLR")
    axes.grid(alpha=0.3)
    axes.legend()
