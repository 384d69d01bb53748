"""The user's file: finding it, the files that it imports, and making its module."""

import ast
import importlib.util
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from delegate.runtime import hashing
from delegate.runtime.errors import InputError


class ModuleSource(NamedTuple):
    path: str
    maker: str
    """A class or a function in it."""
    arguments: dict[str, Any]

    @classmethod
    def named(cls, name: str) -> "ModuleSource | None":
        path, colon, call = name.partition(".py:")
        with suppress(SyntaxError, ValueError, RecursionError):
            match ast.parse(call, mode="eval").body if colon else None:
                case ast.Name(maker):
                    return cls(f"{path}.py", maker, {})
                case ast.Call(ast.Name(maker), [], keywords):
                    arguments = {str(each.arg): ast.literal_eval(each.value) for each in keywords}
                    return cls(f"{path}.py", maker, arguments)
        return None

    def located(self) -> Path:
        """From the current folder, or from the root of its repository, as a study names it."""
        roots = (each for each in Path.cwd().parents if (each / ".git").exists())
        for folder in (Path.cwd(), *roots):
            if (file := folder / self.path).is_file():
                return file
        raise InputError(
            f"{self.path} does not exist. A checkpoint plays without it, but training and losses "
            "need it: work from the folder that has it, or name it with --network."
        )

    def files(self) -> dict[str, Path]:
        """It, and all that it imports from its own folder, by their paths as `path` is written."""
        top = self.located()
        found, waiting = {}, [top]
        while waiting:
            file = waiting.pop()
            name = str(Path(self.path).parent / file.relative_to(top.parent))
            if name not in found:
                found[name] = file
                waiting += _imported_by(file, top.parent)
        return found

    def digest(self) -> str:
        return hashing.of_value(sorted(map(hashing.of_path, self.files().values())))

    def make(self) -> object:
        """This runs the user's code."""
        file = self.located()
        spec = importlib.util.spec_from_file_location(f"network_{self.digest()[:12]}", file)
        assert spec
        assert spec.loader
        with blaming(self), _importing_from(file.parent):
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            if not hasattr(module, self.maker):
                raise InputError(f"{self.path} defines no {self.maker}. Name a class of it.")
            return getattr(module, self.maker)(**self.arguments)


@contextmanager
def blaming(source: ModuleSource, doing: str = "fails") -> Iterator[None]:
    """Turn an error of the user's code into a message that names its line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        names = {file.name for file in source.files().values()}
        while error.__cause__ and isinstance(error.__cause__, Exception):
            error = error.__cause__
        own = [
            f for f in traceback.extract_tb(error.__traceback__) if Path(f.filename).name in names
        ]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        said = str(error).strip().partition("\n\n")[0][:600]
        raise InputError(
            f"{source.path}:{source.maker} {doing}{where}: {type(error).__name__}: {said}"
        ) from error


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Its neighbours are forgotten afterwards, as another arm's may have the same names."""
    before, wrote = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = wrote
        for name in set(sys.modules) - before:
            if _files_of(name.partition(".")[0], folder) and not _is_ours(name):
                del sys.modules[name]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in ("delegate", "training", "engine")


def _imported_by(file: Path, top: Path) -> Iterator[Path]:
    with suppress(SyntaxError, ValueError):  # Running it will say so.
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                modules, folder = [each.name for each in node.names], top
            elif isinstance(node, ast.ImportFrom):
                modules = [f"{node.module or ''}.{each.name}".strip(".") for each in node.names]
                folder = file.parents[node.level - 1] if node.level else top
            else:
                continue
            own = (each for each in modules if not _is_ours(each) and folder.is_relative_to(top))
            yield from (found for module in own for found in _files_of(module, folder))


def _files_of(module: str, folder: Path) -> list[Path]:
    parts = module.split(".")
    stems = (folder.joinpath(*parts[: end + 1]) for end in range(len(parts)))
    files = (each for stem in stems for each in (stem.with_suffix(".py"), stem / "__init__.py"))
    return list(filter(Path.is_file, files))
