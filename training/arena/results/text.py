"""The arena's results, as people read them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from delegate.runtime.output import table
from training.arena.results.match_result import MatchResult, SprtResult
from training.arena.results.rating import NEAR, AnchorResult, Rating
from training.arena.statistics.elo import HORIZON, tidy

_VERDICTS = {"H0": "H0 accepted", "H1": "H1 accepted", None: "undecided at the cap"}
_LIMITS = {"lower": "at least", "upper": "at most"}


def figure(rating: Rating) -> str:
    """`1845 [1776, 1914]`, or `withheld (at least 2010)` where no anchor was near."""
    if not rating.withheld:
        return _with_interval(rating)
    if limit := rating.limit:
        return f"withheld ({_LIMITS[limit[0]]} {limit[1]:.0f})"
    return "withheld"


def _with_interval(found: MatchResult | Rating | AnchorResult, sign: str = "") -> str:
    low, high = found.interval
    if found.bound:
        end = low if found.bound == "lower" else high
        return f"{found.elo:{sign}.0f} (a clean sweep: {_LIMITS[found.bound]} {end:{sign}.0f})"
    return f"{found.elo:{sign}.0f} [{low:{sign}.0f}, {high:{sign}.0f}]"


def facts(result: MatchResult | Rating) -> dict[str, Any]:
    """For `--json`: a figure that is not sound is null, and `withheld` says why."""
    shown: dict[str, Any] = asdict(result) | {"withheld": result.withheld}
    if result.withheld:
        shown |= dict.fromkeys(shown.keys() & {"elo", "interval", "los"})
    if isinstance(result, Rating):
        if limit := result.limit:
            bound, end = limit
            interval = (end, end + HORIZON) if bound == "lower" else (end - HORIZON, end)
            shown |= {"bound": bound, "interval": tuple(map(tidy, interval))}
        for anchor, row in zip(result.anchors, shown["anchors"], strict=True):
            if not _is_sound_alone(anchor, result):
                row |= {"elo": None, "interval": None}
    return shown


def _is_sound_alone(anchor: AnchorResult, rating: Rating) -> bool:
    """Whether this anchor alone would give a sound rating."""
    near = abs(anchor.elo - anchor.place) <= NEAR
    return bool(rating.counted_pairs) and near and not anchor.bound


def match_text(result: MatchResult, pgn: object) -> str:
    rows = [
        ["A", f"{result.a.name}: {result.a.setup}"],
        ["B", f"{result.b.name}: {result.b.setup}"],
        ["Games", f"{result.games} ({result.distinct_games} distinct), in {pgn}"],
        ["A's score", f"+{result.wins} ={result.draws} -{result.losses} ({result.score:.1%})"],
        ["Pairs, 0 to 2 points", " ".join(map(str, result.pentanomial))],
        ["Elo difference (95%)", "unknown" if result.withheld else _with_interval(result, "+")],
    ]
    if result.normalized_interval:
        low, high = result.normalized_interval
        rows.append(["Normalized Elo", f"{result.normalized_elo:+.0f} [{low:+.0f}, {high:+.0f}]"])
    if result.counted_pairs:
        rows.append(["Likelihood of superiority", f"{result.los:.1%}"])
    rows.append(_endings(result.endings))
    if result.sprt:
        rows.append(["SPRT", _sprt(result.sprt)])
    return with_warnings(table(rows), result.warnings)


def rating_text(rating: Rating, pgn: object) -> str:
    rows = [
        ["Player", f"{rating.player.name}: {rating.player.setup}"],
        ["Rating (95%)", figure(rating)],
        ["Scale", rating.scale],
        ["Ladder's error", f"{rating.ladder_error:.0f}, included in the interval"],
        ["Games", f"{rating.games} ({rating.distinct_games} distinct), in {pgn}"],
        _endings(rating.endings),
    ]
    anchors = [
        [
            anchor.name,
            f"{anchor.place:.0f}",
            f"+{anchor.wins} ={anchor.draws} -{anchor.losses}",
            _with_interval(anchor) if _is_sound_alone(anchor, rating) else "withheld",
            "" if anchor.used else "too far: left out",
        ]
        for anchor in rating.anchors
    ]
    heading = ["Stockfish at", "Stands at", "Score", "Alone gives", ""]
    return with_warnings(f"{table(rows)}\n\n{table([heading, *anchors])}", rating.warnings)


def with_warnings(text: str, warnings: Sequence[str]) -> str:
    return "\n".join([text, *(f"warning: {warning}" for warning in warnings)])


def _endings(endings: Mapping[str, int]) -> list[str]:
    return ["Endings", ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in endings.items())]


def _sprt(test: SprtResult) -> str:
    return (
        f"{_VERDICTS[test.accepted]}: LLR {test.llr:.2f} ({test.limits[0]:.2f}, "
        f"{test.limits[1]:.2f}), for {test.model} Elo {test.elo0:g} against {test.elo1:g}"
    )
