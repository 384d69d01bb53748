"""What is said of a GPU that cannot be used. torch's own answers about it are stand-ins."""

import itertools

import pytest
import torch

from delegate.runtime.errors import DelegateError, InputError, SetupError
from training.networks import cuda, devices


@pytest.mark.parametrize(
    ("driver", "cure"),
    [
        ("535.216.01", "needs driver 580, and this is 535.*torch for CUDA 12"),
        ("580.65.06", "CUDA_VISIBLE_DEVICES"),
        ("No devices were found", "no NVIDIA driver"),
    ],
)
def test_the_advice_fits_the_driver(tmp_path, monkeypatch, driver, cure):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(SetupError, match=cure):
        devices.require_device("cuda")


def test_a_gpu_that_torch_has_no_kernels_for_is_named(monkeypatch):
    answers = {
        "is_available": True,
        "device_count": 1,
        "get_device_name": "V100",
        "get_device_capability": (7, 0),
        "get_arch_list": ["sm_75", "sm_90a", "sm_120", "compute_120"],
    }
    for name in answers:
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name: answers[name])
    with pytest.raises(SetupError, match="no kernels for a V100, which is older than sm_75"):
        devices.require_device("cuda")
    answers["get_device_capability"] = (7, 5)
    assert devices.require_device("cuda") == torch.device("cuda", 0)


def test_compiling_names_what_it_lacks(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(devices.sysconfig, "get_path", lambda _: str(tmp_path))
    with pytest.raises(SetupError, match=r"a C compiler and Python's headers.*--no-compile"):
        devices.require_compiler()


def test_a_full_gpu_and_a_failed_compiler_are_messages_and_other_errors_are_not():
    from torch._dynamo.exc import TorchDynamoException

    for error, expected, words in [
        (torch.OutOfMemoryError("CUDA out of memory."), DelegateError, "memory. Lower it, or"),
        (TorchDynamoException("gcc failed"), SetupError, "Try --no-compile"),
        (RuntimeError("a bug"), RuntimeError, "^a bug$"),
    ]:
        with pytest.raises(expected, match=words), devices.explaining_failures("Lower it"):
            raise error


def test_no_two_living_threads_get_one_stream(monkeypatch):
    class Owner:
        pass

    monkeypatch.setattr(torch.cuda, "Stream", itertools.cycle(range(cuda.STREAMS)).__next__)
    owners = [Owner() for _ in range(cuda.STREAMS)]
    streams = [cuda.own_stream(owner) for owner in owners]
    assert len(set(streams)) == cuda.STREAMS
    with pytest.raises(InputError, match="at most 32 threads"):
        cuda.own_stream(Owner())
    del owners[7]
    assert cuda.own_stream(Owner()) == streams[7]
