"""The arena's results, as people read them."""

from collections.abc import Mapping, Sequence

from delegate.runtime.output import table
from training.arena.rating import AnchorResult, Rating
from training.arena.standing import MatchResult, SprtResult

_VERDICTS = {"H0": "H0 accepted", "H1": "H1 accepted", None: "undecided at the cap"}


def figure(found: MatchResult | Rating | AnchorResult, sign: str = "") -> str:
    """`1845 [1776, 1914]`, or `at least 2010` after a clean sweep."""
    if found.bound:
        return f"at {'least' if found.bound == 'lower' else 'most'} {found.elo:{sign}.0f}"
    low, high = found.interval
    return f"{found.elo:{sign}.0f} [{low:{sign}.0f}, {high:{sign}.0f}]"


def match_text(result: MatchResult, pgn: object) -> str:
    rows = [
        ["A", f"{result.a.name}: {result.a.setup}"],
        ["B", f"{result.b.name}: {result.b.setup}"],
        ["Games", f"{result.games} ({result.distinct_games} distinct), in {pgn}"],
        ["A's score", f"+{result.wins} ={result.draws} -{result.losses} ({result.score:.1%})"],
        ["Pairs, 0 to 2 points", " ".join(map(str, result.pentanomial))],
        ["Elo difference (95%)", figure(result, "+") if result.counted_pairs else "unknown"],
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
        ["Rating (95%)", figure(rating) if rating.counted_pairs else "unknown"],
        ["Scale", rating.scale],
        ["Ladder's error", f"{rating.ladder_error:.0f}, included in the interval"],
        ["Games", f"{rating.games} ({rating.distinct_games} distinct), in {pgn}"],
        _endings(rating.endings),
    ]
    anchors = [
        [
            str(anchor.uci_elo),
            f"{anchor.place:.0f}",
            f"+{anchor.wins} ={anchor.draws} -{anchor.losses}",
            figure(anchor) if rating.counted_pairs else "unknown",
            "" if anchor.used else "too far: left out",
        ]
        for anchor in rating.anchors
    ]
    heading = ["UCI_Elo", "Stands at", "Score", "Alone gives", ""]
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
