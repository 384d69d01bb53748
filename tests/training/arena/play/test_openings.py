import gzip

import pytest

from delegate.runtime.errors import InputError
from training.arena.play import large_books, openings
from training.arena.play.openings import load_book, placing


def test_our_book_is_legal_and_has_no_position_twice():
    games = [opening.game() for opening in load_book(None, 16, 0).openings]
    assert len({placing(game) for game in games}) == len(games) == 5000
    assert not any(game.ending for game in games)


def test_the_seed_orders_the_book():
    first, again, other = (load_book(None, 16, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.description == other.description
    assert first.openings[:20] != other.openings[:20]


def test_a_users_book_loses_its_transpositions_and_finished_games(tmp_path):
    path = tmp_path / "book.pgn"
    lines = ["1. Nf3 Nf6 2. d4 d5 3. c4", "1. d4 d5 2. Nf3 Nf6", "1. f3 e5 2. g4 Qh4#", "1. e4 --"]
    path.write_text("".join(f'[Event "?"]\n\n{line} *\n\n' for line in lines))
    moves = {opening.moves for opening in load_book(path, 4, 0).openings}
    assert moves == {("g1f3", "g8f6", "d2d4", "d7d5"), ("e2e4",)}


def test_a_book_with_nothing_to_play_is_refused(tmp_path):
    path = tmp_path / "book.epd"
    path.write_text("7k/8/8/8/8/8/8/K7 w - -\n")
    with pytest.raises(InputError, match="every opening ends its game"):
        load_book(path, 16, 0)


@pytest.fixture
def large(tmp_path, monkeypatch):
    """Writes a book of 400 openings, each twice, that counts as large."""
    monkeypatch.setattr(openings, "READ_WHOLE", 100)
    monkeypatch.setattr(large_books, "MOST_DRAWN", 300)
    shipped = load_book(None, 16, 0).openings[:400]

    def large(kind, more=""):
        entries = [
            f'[Event "?"]\n\n{" ".join(each.moves)} *\n\n'
            if kind == "pgn"
            else f"{each.game().fen}\n"
            for each in shipped
        ]
        path = tmp_path / f"book.{kind}.gz"
        path.write_bytes(gzip.compress(("".join(entries * 2) + more).encode()))
        return path, [placing(each.game()) for each in shipped]

    return large


@pytest.mark.parametrize("kind", ["epd", "pgn"])
def test_a_large_book_is_sampled_from_end_to_end_alike_for_any_length_of_match(large, kind):
    path, every = large(kind)
    short, long, other = (load_book(path, 16, *each) for each in [(1, 10), (1, 150), (2, 10)])
    assert short.openings == long.openings[:10] != other.openings
    assert short.description == long.description == other.description
    places = [every.index(placing(opening.game())) for opening in long.openings]
    assert len(set(places)) == 150
    assert min(places) < 40 and max(places) > 360


def test_a_bad_entry_that_is_drawn_is_named_by_its_line(large):
    path, _ = large("pgn", "\n1. e5 *\n" * 800)
    with pytest.raises(InputError, match=r"book\.pgn\.gz, line \d{4}: 'e5' is not legal"):
        load_book(path, 16, 0, 50)
