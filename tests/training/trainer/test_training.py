import json
import struct

import pytest
import torch
from tensorboardX.proto.event_pb2 import Event
from typer import Typer
from typer.testing import CliRunner

from delegate.runtime.errors import DiskFullError, InputError, SetupError
from delegate.runtime.store import Store
from engine.rules import Game
from training.arena.autoeval.ledger import RatingLedger, RatingTerms
from training.commands.train import train
from training.data.dataset import Dataset
from training.networks.inference import load
from training.networks.modules import module_of
from training.networks.runs import list_checkpoints, open_checkpoint
from training.networks.untrained import untrained
from training.trainer.feed import batches
from training.trainer.losses import measure
from training.trainer.optimizer import Optimizer
from training.trainer.settings import TrainSettings, complete_recipe


def history(run):
    return json.loads((run / "train_history.json").read_text())


def test_the_command_leaves_a_history_a_plot_and_events(data, run):
    app = Typer()
    app.command()(train)
    flags = [data, "--out", str(run), "--network", "sparse-32", "--epochs", "2"]
    result = json.loads(CliRunner().invoke(app, [*flags, "--json"], catch_exceptions=False).stdout)
    assert result["digest"] == open_checkpoint(str(run)).digest
    assert result["last_epoch"] == history(run)[1]
    assert history(run)[1]["positions"] == 2 * len(Dataset(data).split(0.02)[0])
    assert (run / "train_history.png").read_bytes().startswith(b"\x89PNG")

    for path, epoch in zip(sorted((run / "tensorboard").iterdir()), history(run), strict=True):
        record = path.read_bytes()
        assert struct.unpack_from("<Q", record) == (len(record) - 16,)
        scalars = {x.tag: x.simple_value for x in Event.FromString(record[12:-4]).summary.value}
        assert scalars["val_loss"] == pytest.approx(epoch["val_loss"])
    assert result["checkpoint"] in CliRunner().invoke(app, flags).stdout


@pytest.mark.parametrize("network", ["sparse-32", "resnet-1x8"])
def test_both_families_learn_what_carries_over_to_other_games(network, start, run):
    start(network=network, epochs=5, batch_size=64)
    first, *_, last = history(run)
    for key in ("policy_loss", "value_loss", "val_policy_loss"):
        assert last[key] < first[key], key
    assert last["top1_acc"] < last["topk_acc"]


def test_the_engine_plays_what_was_learnt(start):
    evaluator = load(
        open_checkpoint(start(network="sparse-32", epochs=6, batch_size=32).checkpoint)
    )
    white_is_ahead = "4k3/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR {} - - 0 1"
    white, black = (evaluator.value(Game(white_is_ahead.format(side))) for side in "wb")
    assert black < -0.3 and white > 0.3


def test_every_choice_reaches_the_weights(start, tmp_path):
    choices = [
        {},
        {"seed": 1},
        {"targets": "hard"},
        {"temperature": 2},
        {"value": "result"},
        {"value": "blend"},
        {"value": "blend", "blend": 0.9},
        {"value_scale": 1},
        {"line_values": False},
        {"schedule": "constant"},
        {"warmup": 0.5},
        {"weight_decay": 1},
        {"difference_decay": 0},
        {"value_weight": 0},
        {"max_positions": 600},
    ]
    digests = {
        start(tmp_path / str(n), epochs=1, **choice).digest for n, choice in enumerate(choices)
    }
    assert len(digests) == len(choices)


def test_only_matrices_decay_and_frozen_or_unused_parameters_stay(small, data):
    recipe = complete_recipe(small(weight_decay=0.5), "resnet-1x4", Dataset(data))
    first = untrained("resnet-1x4")
    module = module_of(first)
    module.stem.requires_grad_(False)
    optimizer = Optimizer(module, first.architecture, recipe)
    logits, _ = module(torch.ones(4, 19, 8, 8))
    (0 * logits.sum()).backward()
    optimizer.step(0.1)
    for name, parameter in module.named_parameters():
        is_used = name.startswith(("trunk", "policy"))
        kept = 0.95 if is_used and parameter.dim() > 1 else 1
        assert parameter.detach().numpy() == pytest.approx(kept * first.weights[name]), name
        assert (f"{name}/exp_avg" in optimizer.state()) == is_used


def test_a_run_can_do_without_validation(start):
    assert start(validation_share=0).last_epoch.val_loss is None


@pytest.mark.parametrize(("stop", "epochs"), [(False, 5), (True, 3)])
def test_a_plateau_is_reported_and_can_stop_the_run(stop, epochs, start, run, capsys):
    trained = start(lr=1e-9, epochs=5, patience=2, stop_on_plateau=stop)
    assert [epoch["plateau"] for epoch in history(run)] == [False, False, True, True, True][:epochs]
    assert trained.ended_by == ("plateau" if stop else "epochs")
    assert "warning: a plateau" in capsys.readouterr().err


def test_init_from_takes_the_network_and_weights_but_no_optimizer(start, run, tmp_path):
    source = untrained("resnet-1x4", seed=5)
    torch.save(module_of(source).state_dict(), tmp_path / "old.pt")
    start(network=None, init_from=str(tmp_path / "old.pt"), lr=1e-9, epochs=1)
    second = start(tmp_path / "second", network=None, init_from=str(run), lr=1e-9, epochs=1)
    final = open_checkpoint(second.checkpoint)
    assert final.weights["stem.0.weight"] == pytest.approx(
        source.weights["stem.0.weight"], abs=1e-6
    )
    assert final.optimizer["stem.0.weight/step"] == final.step
    with pytest.raises(InputError, match="is a resnet-1x4, so it cannot start a sparse-32"):
        start(tmp_path / "third", init_from=str(run))


@pytest.mark.parametrize(
    ("lack", "key", "refused", "default"),
    [
        ({"has_scores": False}, "value", "score", "result"),
        ({"has_scores": False}, "value", "blend", "result"),
        ({"has_results": False}, "value", "result", "score"),
        ({"lines": 1}, "targets", "soft", "hard"),
    ],
)
def test_a_target_that_the_data_cannot_give_is_refused_by_name(lack, key, refused, default, data):
    dataset = Dataset(data)
    vars(dataset).update(lack)
    with pytest.raises(InputError, match=f"--{key} {refused} needs"):
        complete_recipe(TrainSettings(**{key: refused}), "sparse-32", dataset)
    assert getattr(complete_recipe(TrainSettings(), "sparse-32", dataset), key) == default


def test_a_resnets_recipe_does_not_follow_the_size_of_its_data(data):
    """Or a run from before the sparse decays did would be refused when it resumes."""
    small, large = Dataset(data), Dataset(data)
    large.positions = 5_000_000
    recipes = [complete_recipe(TrainSettings(), "resnet-1x4", each) for each in (small, large)]
    assert recipes[0] == recipes[1]


def test_retention_spares_what_waits_for_autoeval(start, run, tmp_path):
    start(tmp_path / "unwatched", epochs=6, keep_epochs=0)
    assert len(list_checkpoints(str(tmp_path / "unwatched"))) <= 3
    RatingLedger(Store(run)).propose(
        RatingTerms(scale="any", openings="any", promising=1, deeper=1, settings={})
    )
    start(epochs=6, keep_epochs=0)
    assert len(list_checkpoints(str(run))) == 6


def test_an_absent_gpu_fails_before_anything_is_written(start, run):
    with pytest.raises(SetupError, match="cuda:99"):
        start(device="cuda:99")
    assert not run.exists()


def test_a_run_that_cannot_fit_is_refused_before_it_starts(start, run):
    with pytest.raises(DiskFullError, match="checkpoints of sparse-4096"):
        start(network="sparse-4096", keep=1_000_000)
    assert not run.exists()


def test_another_trainers_folder_is_left_alone(start, run):
    Store(run).write("train_history.json", "[]")
    with pytest.raises(InputError, match="--init-from"):
        start()
    assert history(run) == []


@pytest.mark.gpu
@pytest.mark.parametrize("network", ["sparse-32", "resnet-1x8"])
def test_a_gpu_learns_as_the_cpu_does(network, start, tmp_path):
    cpu, gpu = (start(tmp_path / name, network=network, device=name) for name in ("cpu", "cuda"))
    assert gpu.last_epoch.val_loss == pytest.approx(cpu.last_epoch.val_loss, rel=0.05)


def test_each_gpu_gets_a_whole_batch_unless_one_is_named(data):
    def recipe(gpus, **settings):
        made = complete_recipe(TrainSettings(**settings), "resnet-1x8", Dataset(data), gpus)
        return made.batch_size, made.lr

    assert recipe(0) == recipe(1) == recipe(4, batch_size=256) == (256, 0.002)
    assert recipe(4) == (1024, 0.004)


def test_any_number_of_decoders_gives_the_same_batches(data):
    recipe = complete_recipe(TrainSettings(batch_size=64), "twin-32", Dataset(data))
    positions, _ = Dataset(data).split(0)
    one, many = (list(batches(positions, recipe, torch.device("cpu"), decoders=n)) for n in (1, 5))
    torch.testing.assert_close(one, many, rtol=0, atol=0, equal_nan=True)


def test_a_clipped_error_pulls_no_harder_and_is_reported_whole(data):
    recipe = complete_recipe(TrainSettings(), "twin-32", Dataset(data))
    values = torch.tensor([0.01, 0.1, -0.9], requires_grad=True)
    places, policy = torch.zeros(3, 1, dtype=torch.long), torch.ones(3, 1)
    loss, metrics = measure(torch.zeros(3, 2), places, policy, values, torch.zeros(3), recipe)
    loss.backward()
    assert (values.grad * 3 / 2).tolist() == pytest.approx([0.01, 0.05, -0.05], abs=1e-6)
    assert metrics[2].item() == pytest.approx(values.square().mean().item())
