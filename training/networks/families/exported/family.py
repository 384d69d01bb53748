"""The family of users' own modules. Only training and losses run their code."""

import json
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from delegate.runtime.errors import FormatError, InputError, SetupError
from engine.search import Network
from training.networks.architecture import Architecture, Shapes, Tensors
from training.networks.families.exported.source import ModuleSource

if TYPE_CHECKING:
    import onnx
    from torch import nn

GUESSED_WEIGHTS = 500_000
"""For a forecast, before the module has been made."""


@dataclass(frozen=True)
class Exported(Architecture):
    written: str
    seed: int = 0
    """With which the module is made, as it may draw constants that are no weights."""
    digest: str = ""
    known_shapes: Shapes = field(default_factory=dict, repr=False, hash=False)
    graph: bytes = field(default=b"", repr=False)

    family = "module"
    forms = "FILE.py:CLASS, for a torch module of your own"
    defaults: ClassVar = {"batch_size": 256, "lr": 1e-3, "weight_decay": 0.05, "value_weight": 4.0}
    definitions = "its file, which has changed since, or does something that no export can follow"
    draws_at_random = True

    @classmethod
    def named(cls, name: str) -> Self | None:
        return cls(name) if ModuleSource.named(name) else None

    @property
    def name(self) -> str:
        return self.written

    @property
    def source_digest(self) -> str:
        return self.digest

    def source_files(self) -> list[str]:
        return list(self._source.files())

    def shapes(self) -> Shapes:
        return self.known_shapes

    def weight_count(self) -> int:
        return super().weight_count() or GUESSED_WEIGHTS

    def untrained(self, seed: int) -> tuple[Self, Tensors]:
        from training.networks.families.exported import export

        module = export.module_from(self._source, seed)
        weights = export.stored_weights(module)
        graph = export.graph_of(self._source, module, weights).SerializeToString()
        shapes = {name: array.shape for name, array in weights.items()}
        return type(self)(self.written, seed, self._source.digest(), shapes, graph), weights

    def continued_as(self, name: str) -> Self | None:
        source = ModuleSource.named(name)
        return replace(self, written=name, digest=source.digest()) if source else None

    def module(self, weights: Tensors) -> "nn.Module":
        from training.networks.families.exported import export
        from training.networks.weights import with_weights

        module = export.module_from(self._source, self.seed).train()
        if {name: x.shape for name, x in export.stored_weights(module).items()} != self.shapes():
            raise InputError(f"{self.name} has other weights than the checkpoint's. Restore it.")
        return with_weights(module, weights)

    def evaluator(self, weights: Tensors) -> Network:
        return self._played(weights, "CPUExecutionProvider")

    def accelerated(self, weights: Tensors, device: str, int8: bool) -> Network:
        import onnxruntime

        if int8:
            raise InputError(f"int8 is for ResNets, and not for {self.name}. Leave out --int8.")
        if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
            raise SetupError(
                f"On a GPU, {self.name} needs onnxruntime-gpu in place of onnxruntime."
            )
        return self._played(
            weights, ("CUDAExecutionProvider", {"device_id": device.partition(":")[2]})
        )

    def definition(self) -> bytes:
        head = {"seed": self.seed, "source": self.digest, "shapes": self.known_shapes}
        return json.dumps(head).encode() + b"\n" + self.graph

    def restored(self, definition: bytes) -> Self:
        line, _, graph = definition.partition(b"\n")
        head = json.loads(line)
        shapes = {name: tuple(shape) for name, shape in dict(head["shapes"]).items()}
        return type(self)(self.written, int(head["seed"]), str(head["source"]), shapes, graph)

    @property
    def _source(self) -> ModuleSource:
        source = ModuleSource.named(self.written)
        assert source
        return source

    def _played(self, weights: Tensors, provider: object) -> Network:
        from training.networks.cpu import CpuForward, open_session

        try:
            return partial(
                CpuForward, open_session(_filled(self.graph, weights), provider=provider)
            )
        except Exception as error:  # onnxruntime's errors have no base of their own.
            raise FormatError(f"The graph of {self.name} cannot be run: {error}") from error


def _filled(graph: bytes, weights: Tensors) -> "onnx.ModelProto":
    import onnx

    model = onnx.load_model_from_string(graph)
    if _names_a_file(model):
        raise ValueError("it reads other files")
    for each in model.graph.initializer:
        if each.doc_string in weights:
            kind = onnx.helper.tensor_dtype_to_np_dtype(each.data_type)
            each.raw_data = weights[each.doc_string].astype(kind).tobytes()
    return model


def _names_a_file(message: Any) -> bool:
    """A tensor anywhere in a graph may keep its data in a file of the reader's."""
    for described, value in message.ListFields():
        if described.name == "external_data":
            return True
        if described.message_type:
            inner = [value] if hasattr(value, "ListFields") else value
            if any(map(_names_a_file, inner)):
                return True
    return False
