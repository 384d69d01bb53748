"""What plays is what was trained: each forward pass against the torch module."""

import subprocess
import sys

import numpy as np
import pytest
import torch

from delegate.runtime.errors import InputError, SetupError
from engine._native import networks as native
from training.networks.cuda import graph_size
from training.networks.families.resnet.graph import onnx_model
from training.networks.families.resnet.int8 import require_quantised
from training.networks.families.sparse import rows
from training.networks.inference import load
from training.networks.modules import module_of
from training.networks.registry import architecture_named
from training.networks.untrained import untrained


@pytest.fixture(scope="module")
def games(positions):
    return [game for _, game in positions[::8]]


@pytest.fixture(scope="module")
def planes(games):
    return np.stack([native.board_planes(game) for game in games])


@pytest.fixture(scope="module")
def sparse_batch(games):
    moves = np.full((len(games), 90, 3), -1, np.int16)
    for padded, game in zip(moves, games, strict=True):
        padded[: len(game.legal_moves())] = native.move_rows(game)
    inputs = torch.tensor([native.sparse_inputs(game) for game in games], dtype=torch.int16)
    return inputs, torch.from_numpy(moves)


def by_torch(checkpoint, planes):
    with torch.no_grad():
        return [x.numpy() for x in module_of(checkpoint).eval()(torch.from_numpy(planes))]


def by_forward(forward, planes):
    forward.planes[: len(planes)] = planes
    forward(len(planes))
    return forward.policy[: len(planes)].copy(), forward.value[: len(planes)].copy()


@pytest.mark.parametrize("network", ["sparse-5", "sparse-128", "sparse-200"])
def test_rust_agrees_with_torch(network, perturbed, games, sparse_batch):
    checkpoint = perturbed(network)
    module, evaluator = module_of(checkpoint), load(checkpoint)
    values = module.value(sparse_batch[0]).detach().numpy()
    assert values.std() > 0.02
    assert [evaluator.value(game) for game in games] == pytest.approx(values, abs=5e-3)
    for game, logits in zip(games, module.policy(*sparse_batch).detach().numpy(), strict=True):
        assert native.policy_logits(evaluator, game) == pytest.approx(
            logits[logits > -np.inf], abs=5e-3
        )


def test_the_kernels_agree_with_plain_torch_forward_and_backward(
    perturbed, sparse_batch, monkeypatch
):
    def outputs():
        module = module_of(perturbed("sparse-64"))
        values, logits = module.value(sparse_batch[0]), module.policy(*sparse_batch)
        (values.square().sum() + logits.log_softmax(1)[:, 0].sum()).backward()
        return values, logits, {name: x.grad for name, x in module.named_parameters()}

    by_kernels = outputs()
    monkeypatch.setattr(rows, "_suits_kernels", lambda _: False)
    torch.testing.assert_close(by_kernels, outputs(), atol=1e-4, rtol=1e-4)
    assert all(gradient.abs().max() > 0.01 for gradient in by_kernels[2].values())


def test_the_kernels_refuse_a_row_past_the_table(sparse_batch):
    with pytest.raises(ValueError, match="do not fit"):
        rows.sum_rows(torch.zeros(10, 32), sparse_batch[0])


def test_onnxruntime_agrees_with_torch_at_every_count(perturbed, planes):
    checkpoint = perturbed("resnet-2x16")
    forward = load(checkpoint)(len(planes))
    assert by_torch(checkpoint, planes)[1].std() > 1e-3
    for batch in (planes[:1], planes, planes[7:10]):
        for got, wanted in zip(
            by_forward(forward, batch), by_torch(checkpoint, batch), strict=True
        ):
            np.testing.assert_allclose(got, wanted, atol=1e-4)


@pytest.mark.parametrize("equal_biases", [False, True])
def test_int8_is_close_to_torch_but_not_equal(equal_biases, perturbed, planes):
    checkpoint = (untrained if equal_biases else perturbed)("resnet-2x16")
    logits, values = by_forward(load(checkpoint, int8=True)(len(planes)), planes)
    true_logits, true_values = by_torch(checkpoint, planes)
    assert 1e-4 < (logits - true_logits).std() / true_logits.std() < 0.06
    np.testing.assert_allclose(values, true_values, atol=0.03)


def test_a_graph_left_in_floating_point_is_refused():
    checkpoint = untrained("resnet-1x8")
    model = onnx_model(1, checkpoint.weights)
    with pytest.raises(SetupError, match="only 0 of the 3 convolutions"):
        require_quantised(model, 1)


def test_folding_normalisations_for_the_gpu_keeps_the_outputs(perturbed, planes):
    checkpoint = perturbed("resnet-2x16")
    module = module_of(checkpoint)
    module.fold_normalisations()
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in module.modules())
    for got, wanted in zip(
        module(torch.from_numpy(planes)), by_torch(checkpoint, planes), strict=True
    ):
        np.testing.assert_allclose(got.detach().numpy(), wanted, atol=1e-4)


def test_a_few_graphs_hold_every_count_with_little_waste():
    sizes = {count: graph_size(count, 1000) for count in range(1, 1001)}
    assert all(
        count <= size <= min(1000, count + max(8, count / 16)) for count, size in sizes.items()
    )
    assert len(set(sizes.values())) <= 64


@pytest.mark.gpu
def test_cuda_agrees_with_torch_at_every_count(perturbed, planes):
    checkpoint = perturbed("resnet-2x16")
    forward = load(checkpoint, "cuda")(len(planes))
    for batch in (planes[:1], planes, planes[7:10]):
        for got, wanted in zip(
            by_forward(forward, batch), by_torch(checkpoint, batch), strict=True
        ):
            np.testing.assert_allclose(got, wanted, atol=0.02)


@pytest.mark.parametrize("network", ["sparse-8", "resnet-1x8"])
def test_an_absent_gpu_fails_at_once(network):
    with pytest.raises(SetupError, match="cuda:99 was asked for"):
        load(untrained(network), "cuda:99")
    with pytest.raises(InputError, match="not a device"):
        load(untrained(network), "tpu")


@pytest.mark.parametrize(
    ("network", "parameters"),
    [("resnet-5x64", 390_028), ("resnet-10x128", 2_990_156), ("resnet-20x256", 23_680_972)],
)
def test_resnets_have_the_published_sizes(network, parameters):
    shapes = architecture_named(network).shapes()
    assert (
        sum(np.prod(shape) for name, shape in shapes.items() if "running" not in name) == parameters
    )


def test_playing_on_the_cpu_does_not_load_torch(tmp_path):
    for network in ("sparse-8", "resnet-1x8"):
        (tmp_path / f"{network}.safetensors").write_bytes(untrained(network).to_bytes())
    script = (
        "import sys; from training.networks import inference, runs;"
        "[inference.load(runs.open_checkpoint(path)) for path in sys.argv[1:]];"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=True)
