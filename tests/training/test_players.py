import pytest

from delegate.runtime.errors import InputError, SetupError
from engine.rules import Game
from training.networks.untrained import untrained
from training.players import PlayerSettings, StockfishPlayer, for_one_game, resolve


def test_outside_engines_are_parsed_and_not_started():
    assert resolve("stockfish:1800", PlayerSettings()) == StockfishPlayer("stockfish:1800", 1800)
    player = resolve("uci:'/no such/engine' --net $HOME", PlayerSettings())
    assert player.command == ("/no such/engine", "--net", "$HOME")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stockfish", "whole number of Elo"),
        ("stockfish:strong", "whole number of Elo"),
        ("uci:", "needs the command"),
        ("uci:'lc0", "closing quotation"),
        ("materal", "Name a checkpoint, a run's folder, default, material"),
        ("", "is no player"),
    ],
)
def test_a_bad_player_is_refused_with_a_cure(text, cause):
    with pytest.raises(InputError, match=cause):
        resolve(text, PlayerSettings())


@pytest.mark.parametrize(("network", "batched"), [("sparse-32", False), ("resnet-1x8", True)])
def test_a_checkpoint_plays_with_its_settings(tmp_path, network, batched):
    checkpoint, path = untrained(network, seed=0), tmp_path / "net.safetensors"
    path.write_bytes(checkpoint.to_bytes())
    player = resolve(str(path), PlayerSettings(sims=20))
    assert (player.network, player.digest) == (network, checkpoint.digest)
    assert player.native.batched == batched
    search = player.native.search()
    search.begin(Game())
    player.native.searcher().run([search])
    assert search.simulations == 20


def test_an_absent_gpu_is_refused_at_once():
    with pytest.raises(SetupError, match="cuda:99"):
        resolve("material", PlayerSettings(device="cuda:99"))


def test_a_lone_game_takes_several_leaves_unless_told_otherwise():
    assert for_one_game(PlayerSettings()).leaves > 1
    assert for_one_game(PlayerSettings(leaves=1)).leaves == 1
