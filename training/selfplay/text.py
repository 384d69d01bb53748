"""Self-play's results, as people read them."""

from collections.abc import Sequence

from delegate.runtime.output import table
from training.arena.results.text import figure, with_warnings
from training.selfplay.ledger import Rated, Round


def verdict(round: Round) -> str:
    if round.promoted:
        return "promoted"
    return "rejected" if round.gate.sprt and round.gate.sprt.accepted else "undecided"


def history_text(rounds: Sequence[Round], ratings: Sequence[Rated]) -> str:
    """A gate's Elo is left out: a gain against a parent is larger than against others."""
    rated = {each.champion: figure(each.rating) for each in ratings}
    rows = [
        ["Round", "Positions", "Learnt from", "Gate", "Verdict", "Rating (95%)" if ratings else ""],
        ["0", "", "", "", "the start", rated.get(0, "")],
    ]
    for round in rounds:
        score = f"+{round.gate.wins} ={round.gate.draws} -{round.gate.losses}"
        sizes = [f"{round.positions:,}", f"{round.window_positions:,}"]
        rows.append([str(round.round), *sizes, score, verdict(round), rated.get(round.round, "")])
    scale = f"\nScale: {ratings[0].rating.scale}" if ratings else ""
    warnings = [
        *(f"gate {round.round}: {text}" for round in rounds for text in round.gate.warnings),
        *(f"champion {each.champion}: {text}" for each in ratings for text in each.rating.warnings),
    ]
    return with_warnings(table(rows) + scale, warnings)
