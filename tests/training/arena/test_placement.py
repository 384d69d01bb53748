from training.arena.placement import Placement, candidates, choose

WIDTHS = [Placement(2, width) for width in (1, 4, 16, 64)]


def chosen(*speeds):
    return choose(WIDTHS, dict(zip(WIDTHS, speeds, strict=False)).__getitem__)


def test_batches_grow_while_it_pays():
    assert chosen(10, 35, 120, 400) == (Placement(2, 64), 400)
    assert chosen(10, 35, 36) == (Placement(2, 16), 36)


def test_a_step_that_clearly_lost_is_taken_back():
    assert chosen(10, 35, 12) == (Placement(2, 4), 35)


def test_what_cannot_be_timed_is_not_held_against_a_placement():
    assert chosen(None, None, 5, None) == (Placement(2, 64), None)


def test_a_short_match_is_spread_over_the_threads():
    assert candidates([2], [1, 16, 64], games=20) == [(2, 1), (2, 10)]
    assert candidates([1, 64], [1], games=6) == [(1, 1), (6, 1)]
