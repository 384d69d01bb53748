"""What a search learns of the network's errors lasts for its game, and no longer."""

import pytest

from engine.rules import Game
from training.players import PlayerSettings, resolve_own


def outcome(openings, **settings):
    """What one search finds in the last of `openings`, having searched the others."""
    # The table of transpositions keeps its size between searches, which changes them a little.
    chosen = PlayerSettings(sims=2000, transpositions=False, **settings)
    player = resolve_own("default", chosen).native
    search = player.search()
    for opening in openings:
        search.begin(Game(moves=opening.split()))
        player.searcher().run([search])
    return search.lines(1)[0].value


@pytest.mark.parametrize("setting", ["history", "correction"])
def test_each_lesson_changes_the_search(setting):
    assert outcome(["e2e4"], **{setting: 0}) != outcome(["e2e4"])


def test_lessons_do_not_outlive_a_game():
    assert outcome(["d2d4", "e2e4"]) == outcome(["e2e4"])


@pytest.mark.parametrize("reuse", [True, False])
def test_lessons_are_kept_within_a_game_only_with_reuse(reuse):
    beyond_the_tree = "e2e4 h7h5 a2a4 h8h6 a1a3 b8a6"
    later = outcome(["e2e4", beyond_the_tree], reuse=reuse)
    assert (later != outcome([beyond_the_tree], reuse=reuse)) == reuse
