"""A result computed again from a saved PGN file and nothing else."""

from pathlib import Path

from delegate.runtime.errors import FormatError
from engine.rules import Game
from training.arena.results.adjudication import adjudicated
from training.arena.results.first_format import match_as_reported, rating_as_reported
from training.arena.results.match_result import MatchResult, match_result
from training.arena.results.pgn import PairedGames, SavedGame, read
from training.arena.results.rating import Rating, rating_of
from training.data.games import read_games


def recompute(path: Path) -> MatchResult | Rating:
    """What `match` or `rate` reported. Every game is replayed, and must end as its tags say."""
    saved = read(path)
    pairs = PairedGames(saved).pairs
    if not pairs:
        raise FormatError(f"{path} holds no finished pair. Run its match again to continue it.")
    for game, moves in zip(saved, read_games(path), strict=False):
        if not _ends_as_recorded(game, Game(moves.fen, moves.moves)):
            raise FormatError(
                f"{path}, round {game.tags['Round']}: the moves do not lead to "
                f"{game.tags['Result']} by {game.tags['Ending']}. Restore the file."
            )
    is_rating = "Scale" in saved[0].tags
    try:
        if saved[0].tags.get("DelegateFormat") == "1":
            return rating_as_reported(pairs) if is_rating else match_as_reported(pairs)
        return rating_of(pairs) if is_rating else match_result(pairs)
    except (KeyError, ValueError) as error:
        raise FormatError(f"{path}: a tag is missing or damaged. Restore the file.") from error


def _ends_as_recorded(game: SavedGame, replayed: Game) -> bool:
    recorded, forfeit = (game.tags["Result"], game.tags["Ending"]), "Fault" in game.tags
    if not replayed.ending and (verdict := adjudicated(game, replayed)):
        return verdict == recorded
    mover_lost = "0-1" if replayed.white_to_move else "1-0"
    result = mover_lost if forfeit or replayed.ending == "checkmate" else "1/2-1/2"
    ending = replayed.ending or (game.tags["Ending"] if forfeit else "ply_cap")
    return (result, ending) == recorded
