import random
import threading
from collections import Counter

import numpy as np
import pytest

from delegate.runtime.errors import FormatError
from engine.rules import Game
from engine.search import Evaluator, Player
from engine.settings import SearchSettings

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
SMOTHERED_IN_FOUR = "r6k/6pp/8/6N1/2Q5/8/8/6K1 w - - 0 1"
WORTH = np.array([1, 3, 3, 5, 9, 0, -1, -3, -3, -5, -9, 0], np.float32)


class Forward:
    def __init__(self, capacity, batches):
        self.planes = np.zeros((capacity, 19, 8, 8), np.float32)
        self.policy = np.zeros((capacity, 4672), np.float32)
        self.value = np.zeros(capacity, np.float32)
        self.batches = batches

    def __call__(self, count):
        self.batches.append(count)
        planes = self.planes[:count]
        lead = planes[:, :12].sum((2, 3)) @ WORTH * (2 * planes[:, 12, 0, 0] - 1)
        self.value[:count] = np.tanh(lead / 6)


class Counting:
    """A batched network that counts material, and remembers the size of each batch."""

    def __init__(self, forward=Forward):
        self.forward, self.batches = forward, []

    def __call__(self, capacity):
        return self.forward(capacity, self.batches)


@pytest.fixture(params=["direct", "batched", "virtual loss"])
def player(request):
    network = Evaluator.material() if request.param == "direct" else Counting()
    leaves = 8 if request.param == "virtual loss" else 1
    return lambda **settings: Player(network, SearchSettings(leaves=leaves, **settings))


def material(**settings):
    return Player(Evaluator.material(), SearchSettings(**settings))


def think(player, game, search=None, seed=0):
    search = search or player.search(seed)
    search.begin(game)
    player.searcher().run([search])
    return search


def visits(search):
    return {line.moves[0]: line.visits for line in search.lines()}


@pytest.mark.parametrize(
    ("fen", "move", "moves"),
    [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1", "a1a8", 1),
        ("6k1/5ppp/8/8/8/8/8/R3K3 w - - 99 80", "a1a8", 1),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w - - 0 1", "a1a6", 2),
        ("r2qkb1r/pp2nppp/3p4/2pNN1B1/2BnP3/3P4/PPP2PPP/R2bK2R w KQkq - 1 1", "d5f6", 2),
        ("r1b1kb1r/pppp1ppp/5q2/4n3/3KP3/2N3PN/PPP4P/R1BQ1B1R b kq - 0 1", "f8c5", 3),
        ("r5rk/5p1p/5R2/4B3/8/8/7P/7K w - - 0 1", "f6a6", 3),
    ],
)
def test_it_finds_short_mates(player, fen, move, moves):
    search = think(player(sims=5000), Game(fen))
    best = search.lines(1)[0]
    assert (search.choose(), best.mate) == (move, moves)
    assert Game(fen, best.moves).ending == "checkmate"
    assert search.simulations < 5000


def test_the_tree_proves_a_longer_mate_and_carries_it_out():
    # Narrower than the defaults, which suit a network: `material` sees no point in the sacrifice.
    player = material(sims=500_000, cpuct=1, fpu=0.3, policy_temperature=1)
    game = Game(SMOTHERED_IN_FOUR)
    search = think(player, game)
    assert search.lines(1)[0].mate == 4
    while not game.ending:
        game.play(think(player, game, search).choose())
    assert (game.ending, len(game.moves)) == ("checkmate", 7)


def test_it_proves_a_loss_and_holds_out_longest(player):
    game = Game(SMOTHERED_IN_FOUR, ["g5f7", "h8g8", "f7h6"])
    search = think(player(sims=200_000), game)
    assert [(line.moves[0], line.mate) for line in search.lines()] == [("g8h8", -2), ("g8f8", -1)]


def test_it_takes_a_hanging_queen(player):
    game = Game(moves=["e2e4", "e7e5", "g1f3", "d8h4"])
    assert think(player(), game).choose() == "f3h4"


def test_it_seeks_a_repetition_when_losing(player):
    shuffle = ["h1h2", "b8c6", "h2h1", "c6b8"] * 2
    game = Game("1n2k3/8/8/8/8/8/4PPP1/R3K2R w - - 0 1", shuffle[:-1])
    search = think(player(), game)
    assert (search.choose(), search.lines(1)[0].value) == ("c6b8", 0)
    assert think(player(), Game(game.fen)).lines(1)[0].value < -0.5


def test_it_avoids_a_repetition_when_winning(player):
    fen = "4k3/8/8/p1p1p1p1/P1P1P1P1/8/8/R3K3 w - - 0 1"
    usual = think(player(), Game(fen)).choose()
    there_and_back = [usual, "e8f8", usual[2:] + usual[:2], "f8e8"]
    search = think(player(), Game(fen, there_and_back))
    assert search.choose() != usual
    assert search.lines(1)[0].value > 0.5


def test_it_sees_a_perpetual_check_within_the_tree():
    best = think(material(sims=20_000), Game("6k1/6p1/8/7Q/8/8/qrr5/7K w - - 0 1")).lines(1)[0]
    assert best.moves[:4] == ["h5e8", "g8h7", "e8h5", "h7g8"]
    assert abs(best.value) < 0.1


def test_it_does_not_stalemate_when_winning(player):
    game = Game("7k/8/8/5Q2/8/8/8/K7 w - - 0 1")
    game.play(think(player(), game).choose())
    assert game.ending is None


@pytest.mark.parametrize(
    "fen", ["R5k1/5ppp/8/8/8/8/8/4K3 b - - 0 1", "7k/5Q2/8/8/8/8/8/K7 b - - 0 1"]
)
def test_there_is_no_move_once_none_is_legal(player, fen):
    search = think(player(), Game(fen))
    assert (search.choose(), search.lines()) == (None, [])


@pytest.mark.parametrize("sims", [1, 7, 800])
def test_it_runs_exactly_the_simulations_asked_for(player, sims):
    search = think(player(sims=sims), Game(KIWIPETE))
    assert search.simulations == sum(visits(search).values()) == sims


def test_a_time_limit_takes_the_place_of_simulations(player):
    search = think(player(sims=10**9, movetime=20), Game())
    assert search.choose() in Game().legal_moves()


@pytest.mark.parametrize("reuse", [True, False])
def test_the_subtree_of_the_moves_played_is_kept(player, reuse):
    player, game = player(reuse=reuse), Game(KIWIPETE)
    search = think(player, game)
    for move in search.lines(1)[0].moves[:2]:
        game.play(move)
    assert (sum(visits(think(player, game, search)).values()) > 800) == reuse
    assert visits(think(player, Game(), search)) == visits(think(player, Game()))


def test_a_full_tree_is_pruned_and_the_search_goes_on(player):
    player = player(sims=8000, tree_mb=1)
    search, searcher, sizes = player.search(), player.searcher(), []
    search.begin(Game(moves=["e2e4", "e7e5", "g1f3", "d8h4"]))
    while not search.done:
        searcher.step([search])
        sizes.append(search.tree_bytes)
    assert sizes != sorted(sizes), "it never filled up"
    assert max(sizes) <= 2**20
    assert (search.choose(), sum(visits(search).values())) == ("f3h4", 8000)


def test_noise_comes_from_the_seed_alone(player):
    noisy, quiet = player(sims=200, noise=0.25), player(sims=200)
    first, again, other = (visits(think(noisy, Game(), seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert visits(think(quiet, Game(), seed=1)) == visits(think(quiet, Game(), seed=2))


@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_temperature_draws_moves_by_their_visits(temperature):
    search = think(material(temperature=temperature), Game(KIWIPETE))
    weights = {move: count ** (1 / temperature) for move, count in visits(search).items()}
    drawn = Counter(search.choose() for _ in range(4000))
    for move, weight in weights.items():
        assert drawn[move] / 4000 == pytest.approx(weight / sum(weights.values()), abs=0.03)


def test_temperature_ends_after_its_plies():
    search = think(material(temperature=1, temperature_plies=1), Game(moves=["e2e4"]))
    assert {search.choose() for _ in range(50)} == {search.lines(1)[0].moves[0]}


def test_a_search_can_be_kept_to_some_moves(player):
    player = player()
    search = player.search()
    search.begin_with(Game(), sims=100, only=["a2a3", "h2h4"])
    player.searcher().run([search])
    assert set(visits(search)) == {"a2a3", "h2h4"}
    assert len(visits(think(player, Game(), search))) == 20


@pytest.mark.parametrize("seed", range(4))
def test_every_line_of_a_whole_game_is_legal(player, seed):
    player = player(sims=24, noise=0.5, temperature=2, temperature_plies=1000)
    game, search, searcher = Game(), player.search(seed), player.searcher()
    while not game.ending:
        search.begin(game)
        searcher.run([search])
        assert sorted(visits(search)) == sorted(game.legal_moves()) or search.lines(1)[0].mate
        for line in search.lines(3):
            Game(game.fen, line.moves)
        game.play(search.choose())


def random_games(count):
    dice, games = random.Random(0), [Game() for _ in range(count)]
    for game in games:
        for _ in range(4):
            game.play(dice.choice(game.legal_moves()))
    return games


def think_together(player, games):
    searches = [player.search() for _ in games]
    for search, game in zip(searches, games, strict=True):
        search.begin(game)
    player.searcher(len(games)).run(searches)
    return [visits(search) for search in searches]


def test_hundreds_of_games_share_each_forward_pass():
    network = Counting()
    think_together(Player(network, SearchSettings(sims=10, cache=0)), random_games(300))
    assert len(network.batches) == 11
    assert min(network.batches) > 290


@pytest.mark.parametrize("leaves", [1, 4])
def test_no_search_depends_on_its_neighbours_the_batch_or_the_cache(leaves):
    games, network = random_games(12), Counting()
    alone = Player(Counting(), SearchSettings(sims=150, leaves=leaves, cache=0))
    together = Player(network, SearchSettings(sims=150, leaves=leaves, batch=5))
    assert think_together(together, games) == [visits(think(alone, game)) for game in games]
    assert max(network.batches) == 5


def test_virtual_loss_fills_a_batch_from_one_game():
    network = Counting()
    think(Player(network, SearchSettings(leaves=16, cache=0)), Game())
    assert max(network.batches) == 16
    assert len(network.batches) < 800 / 8


def test_a_position_is_not_evaluated_twice():
    network = Counting()
    player = Player(network, SearchSettings(sims=50, reuse=False))
    search, searcher, evaluated = player.search(), player.searcher(), []
    for _ in range(2):
        search.begin(Game())
        searcher.run([search])
        evaluated.append(sum(network.batches))
    assert 40 < evaluated[0] == evaluated[1]


def test_tree_work_goes_on_during_another_threads_forward_pass():
    waiting, finished = threading.Event(), threading.Event()

    class Slow(Forward):
        def __call__(self, count):
            waiting.set()
            assert finished.wait(60)

    slow = Player(Counting(Slow), SearchSettings(sims=1))
    thread = threading.Thread(target=think, args=(slow, Game()))
    thread.start()
    assert waiting.wait(60)
    assert think(Player(Counting(), SearchSettings(sims=20)), Game()).simulations == 20
    finished.set()
    thread.join()


def test_an_error_in_the_forward_pass_is_raised_and_the_search_can_go_on():
    class Failing(Forward):
        def __call__(self, count):
            super().__call__(count)
            if len(self.batches) == 3:
                raise MemoryError("the device is full")

    player = Player(Counting(Failing), SearchSettings(sims=40, leaves=4))
    search, searcher = player.search(), player.searcher()
    search.begin(Game())
    with pytest.raises(MemoryError, match="device is full"):
        searcher.run([search])
    searcher.run([search])
    assert sum(visits(search).values()) == 40


def test_a_value_beyond_a_win_counts_as_a_win():
    class Unbounded(Forward):
        def __call__(self, count):
            self.value[:] = 7

    search = think(Player(Counting(Unbounded), SearchSettings(sims=10)), Game())

    assert max(abs(line.value) for line in search.lines()) == 1


def test_an_output_that_is_not_a_number_is_refused():
    class Diverged(Forward):
        def __call__(self, count):
            self.value[:] = np.nan

    with pytest.raises(FormatError, match="not a number"):
        think(Player(Counting(Diverged), SearchSettings()), Game())


def test_buffers_of_the_wrong_size_are_refused():
    with pytest.raises(ValueError, match="do not hold 4 positions"):
        Player(lambda _: Forward(3, []), SearchSettings()).searcher(4)


@pytest.mark.parametrize("threads", [2, 5])
def test_threads_share_one_tree_and_lose_no_simulation(player, threads):
    game = Game(moves=["e2e4", "e7e5", "g1f3", "d8h4"])
    search = think(player(sims=6001, search_threads=threads, tree_mb=1), game)
    assert search.simulations == sum(visits(search).values()) == 6001
    assert search.choose() == "f3h4"
    assert 0.75 < search.lines(1)[0].value < 1


def test_threads_prove_a_mate_together():
    player = material(sims=2_000_000, cpuct=1, fpu=0.3, policy_temperature=1, search_threads=3)
    best = think(player, Game(SMOTHERED_IN_FOUR)).lines(1)[0]
    assert Game(SMOTHERED_IN_FOUR, best.moves).ending == "checkmate"


def test_each_thread_has_a_forward_pass_of_its_own():
    threads = set()

    class Noting(Forward):
        def __call__(self, count):
            threads.add((id(self), threading.current_thread() is threading.main_thread()))

    think(Player(Counting(Noting), SearchSettings(sims=100, search_threads=2)), Game())
    assert sorted(is_main for _, is_main in threads) == [False, True]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("fen", [KIWIPETE, "6k1/5ppp/8/8/8/8/8/R3K3 w - - 0 1"])
def test_analysis_searches_every_line_that_it_shows(player, fen, threads):
    player = player(search_threads=threads)
    search = player.search()
    search.begin_with(Game(fen), sims=4000, lines=4)
    player.searcher().run([search])
    lines = search.lines(4)
    assert search.simulations == 4000
    assert all(line.certain or line.visits > 20 for line in lines)
    assert [line.value for line in lines] == sorted((line.value for line in lines), reverse=True)


def test_transpositions_spare_evaluations_in_a_blocked_ending():
    blocked = Game("8/k7/3p4/p2P1p2/P2P1P2/8/8/K7 w - - 0 1")
    with_them, without = (
        think(material(sims=20_000, transpositions=shared), blocked).tree_bytes
        for shared in (True, False)
    )
    assert with_them < without / 2
