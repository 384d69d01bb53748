import random
import zipfile
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from delegate.runtime.errors import FormatError, InputError
from delegate.runtime.store import Store
from training.networks import checkpoint as checkpoints
from training.networks.modules import module_of
from training.networks.registry import architecture_named
from training.networks.runs import checkpoint_key, list_checkpoints, open_checkpoint
from training.networks.untrained import untrained


def saved(tmp_path, content, name="net.safetensors"):
    (tmp_path / name).write_bytes(content)
    return str(tmp_path / name)


@pytest.mark.parametrize("network", ["sparse-8", "resnet-2x8"])
def test_a_checkpoint_describes_itself(network, tmp_path):
    moments = {"skip/exp_avg": np.ones(3, np.float32)}
    written = replace(
        untrained(network), step=7, epoch=0.5, training={"a": [0.1]}, optimizer=moments
    )
    read = open_checkpoint(saved(tmp_path, written.to_bytes()))
    assert (read.architecture.name, read.step, read.epoch) == (network, 7, 0.5)
    assert read.training == {"a": [0.1]}
    assert list(read.optimizer) == ["skip/exp_avg"]
    assert read.digest == untrained(network).digest != untrained(network, seed=1).digest


def test_damage_anywhere_is_named(tmp_path):
    whole, draw = replace(untrained("resnet-1x2"), step=3).to_bytes(), random.Random(0).randrange
    header = whole.index(b"}}") + 2
    flipped = [draw(header) for _ in range(150)] + [draw(header + 8, len(whole)) for _ in range(20)]
    damaged = [whole[:n] + bytes([whole[n] ^ 1 << draw(8)]) + whole[n + 1 :] for n in flipped]
    for content in [b"", b"text", whole[:100], whole[:-1], whole + b"\0", *damaged]:
        with pytest.raises(FormatError, match=r"net\.safetensors"):
            open_checkpoint(saved(tmp_path, content))


def test_a_foreign_safetensors_file_is_refused(tmp_path):
    with pytest.raises(FormatError, match="no description"):
        open_checkpoint(saved(tmp_path, safetensors.numpy.save({"x": np.zeros(1)})))


def test_a_newer_version_is_refused_by_name_and_never_skipped(tmp_path, monkeypatch):
    Store(tmp_path).write(checkpoint_key(1), untrained("sparse-8").to_bytes())
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", replace(checkpoints.FORMAT, version=99))
        Store(tmp_path).write(checkpoint_key(2), untrained("sparse-8").to_bytes())
    with pytest.raises(FormatError, match=r"version 99.*Upgrade"):
        open_checkpoint(str(tmp_path))


def test_a_sparse_network_of_version_1_is_refused_by_name(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", replace(checkpoints.FORMAT, version=1))
        old = saved(tmp_path, untrained("sparse-8").to_bytes())
    with pytest.raises(FormatError, match="sparse network of version 1"):
        open_checkpoint(old)


def test_a_run_gives_its_newest_intact_checkpoint_and_says_what_it_skipped(tmp_path, capsys):
    for step in (9, 10, 200):
        Store(tmp_path).write(
            checkpoint_key(step), replace(untrained("sparse-8"), step=step).to_bytes()
        )
    assert [listed.step for listed in list_checkpoints(str(tmp_path))] == [9, 10, 200]
    assert open_checkpoint(str(tmp_path)).step == 200
    Store(tmp_path).write(checkpoint_key(200), b"torn")
    assert open_checkpoint(str(tmp_path)).step == 10
    assert "step-000000200.safetensors is damaged" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["", "absent", "absent.pt", "absent/net.safetensors"])
def test_a_place_without_a_checkpoint_is_named(name, tmp_path):
    with pytest.raises(InputError, match=tmp_path.name):
        open_checkpoint(str(tmp_path / name))


@pytest.mark.parametrize("prefix", ["", "_orig_mod.", "module._orig_mod."])
def test_a_state_dict_has_its_shape_inferred(prefix, tmp_path, perturbed):
    original = perturbed("resnet-11x4")
    state = {prefix + name: x for name, x in module_of(original).state_dict().items()}
    torch.save(state, tmp_path / "net.pt")
    read = open_checkpoint(str(tmp_path / "net.pt"))
    assert (read.architecture.name, read.digest) == ("resnet-11x4", original.digest)


def test_a_folder_of_loose_checkpoints_is_told_from_an_empty_one(tmp_path):
    Store(tmp_path).write(checkpoint_key(9), untrained("sparse-8").to_bytes())
    with pytest.raises(InputError, match=r"such as .*step-000000009"):
        open_checkpoint(str(tmp_path / "checkpoints"))


def test_a_folder_of_state_dicts_is_a_run(tmp_path):
    # Whatever lies below it is not walked through.
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / "loop").symlink_to(tmp_path)
    for epoch in (5, 10, 9):
        state = module_of(untrained("resnet-1x4", seed=epoch)).state_dict()
        torch.save(state, tmp_path / f"distilled_epoch{epoch}.pt")
    names = [listed.name for listed in list_checkpoints(str(tmp_path))]
    assert names == ["distilled_epoch5", "distilled_epoch9", "distilled_epoch10"]
    assert open_checkpoint(str(tmp_path)).digest == untrained("resnet-1x4", seed=10).digest


def test_a_trainers_whole_state_plays_as_its_network(tmp_path):
    for number in (3, 12):
        module = module_of(untrained("resnet-1x4", seed=number))
        optimizer = torch.optim.Adam(module.parameters())
        module(torch.ones(2, 19, 8, 8))[1].sum().backward()
        optimizer.step()
        state = module_of(untrained("resnet-1x4", seed=number)).state_dict()
        saved = {"net": state, "ema": module.state_dict(), "opt": optimizer.state_dict()}
        torch.save(
            saved
            | {
                "iter": number,
                "loss": np.float64(0.3),
                "seen": np.arange(3),
                "args": Namespace(lr=1),
            },
            tmp_path / f"iter_{number}.pt",
        )
    assert open_checkpoint(str(tmp_path)).digest == untrained("resnet-1x4", seed=12).digest

    torch.save({"student": state, "teacher": state}, tmp_path / "both.pt")
    with pytest.raises(FormatError, match="several networks: student, teacher"):
        open_checkpoint(str(tmp_path / "both.pt"))


def test_a_state_dict_that_unpacks_without_end_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "net.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("net/data.pkl", bytes(10**6))
    with pytest.raises(FormatError, match="The limit is 20 times"):
        open_checkpoint(str(tmp_path / "net.pt"))


def test_code_in_a_state_dict_is_not_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    torch.save({"stem.0.weight": Trap()}, tmp_path / "net.pt")
    with pytest.raises(FormatError, match="more than tensors"):
        open_checkpoint(str(tmp_path / "net.pt"))
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"stem.0.weight": torch.zeros(4, 103, 3, 3)}, r"stem.0.weight is float32 \(4, 103"),
        ({"value_fc2.bias": torch.tensor([torch.nan])}, "not finite"),
        ({"extra": torch.zeros(1)}, "extra does not belong"),
        ({"epoch": 3}, "holds no state dict of a ResNet"),
    ],
)
def test_a_foreign_state_dict_is_refused_with_the_cause(change, message, tmp_path):
    torch.save(module_of(untrained("resnet-1x4")).state_dict() | change, tmp_path / "net.pt")
    with pytest.raises(FormatError, match=message):
        open_checkpoint(str(tmp_path / "net.pt"))


@pytest.mark.parametrize(
    "name", ["", "sparse", "sparse-0", "sparse-9999", "resnet-5", "resnet-999x8"]
)
def test_a_bad_network_name_gets_examples(name):
    with pytest.raises(ValueError, match="such as sparse-128"):
        architecture_named(name)


def test_the_samples_of_both_versions_hold_the_same_network():
    fixtures = Path(__file__).parents[2] / "fixtures"
    first, second = (
        open_checkpoint(str(fixtures / name)) for name in ("run/v1", "checkpoint/v2.safetensors")
    )
    assert (second.architecture.name, second.step, second.digest) == ("resnet-1x2", 3, first.digest)
