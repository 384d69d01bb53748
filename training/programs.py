"""An outside program, known by the content of every file that its command and options name."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from delegate.runtime.errors import InputError

SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".jar", ".rb", ".pl")
LOADED_SUFFIXES = (
    *(".nnue", ".nn", ".net", ".bin", ".pb", ".gz", ".onnx", ".safetensors", ".pt", ".pth"),
    *(".npz", ".npy", ".weights", ".cfg", ".conf", ".config", ".ini", ".toml", ".yaml", ".yml"),
)
"""A script also mentions what it writes. Of its files, only these count, and other programs."""
LARGE_IN_A_FOLDER = 2**26
"""A folder may hold terabytes of endgame tables. A file past this size is known by its size."""

_LOG = re.compile(r"(?<![a-z])log(s|file)?(?![a-z])", re.IGNORECASE)
_WORD = re.compile(r"""[^\s=,:;'"()\[\]{}<>|&]+""")


def program_digest(command: Sequence[str], options: Sequence[str] = ()) -> str:
    """`options` are NAME=VALUE."""
    program = Path(shutil.which(command[0]) or command[0])
    started = _on_path(word for argument in command[1:] for word in argument.split())
    return _digest([program, *_named([*command[1:], *options]), *started])


def option_files(options: Sequence[str]) -> dict[str, str]:
    """For each NAME=VALUE that names files, their hash."""
    named = {option.partition("=")[0].strip(): _named([option]) for option in options}
    return {name: _digest(paths)[:16] for name, paths in named.items() if paths}


def _named(arguments: Sequence[str]) -> list[Path]:
    """The files and folders among `arguments`, or inside one, as in `--weights=net.pb`."""
    paths = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        flag, equals, value = argument.partition("=")
        if not equals and before.startswith("-") and "=" not in before:
            flag = before
        elif not equals or not re.fullmatch(r"[\w -]+", flag):
            flag = ""
        if _LOG.search(flag):
            continue
        words = [argument, value.strip(), *_WORD.findall(argument)]
        if before == "-m":
            words += [argument.partition(".")[0], f"{argument}.py"]
        paths += [Path(word) for word in words if _is_input(word)]
    return paths


def _on_path(words: Iterable[str]) -> list[Path]:
    """The programs that a wrapper may start, as in `nice lc0`."""
    return [Path(found) for word in words if (found := shutil.which(word))]


def _is_input(word: str) -> bool:
    # Not `Path`, for which the empty text exists, and a long one is an error.
    if os.path.isdir(word):  # noqa: PTH112
        # The games are written below the working folder.
        return not Path.cwd().is_relative_to(Path(word).resolve())
    return os.path.isfile(word) and not word.endswith(".log")  # noqa: PTH113


def _digest(paths: Iterable[Path]) -> str:
    """Of contents alone, so that the files may move."""
    digest, done, waiting = hashlib.sha256(), set(), list(paths)
    try:
        for path in waiting:
            if path.resolve() in done:
                continue
            done.add(path.resolve())
            if path.is_dir():
                for file in _files_in(path):
                    size = file.stat().st_size
                    digest.update(b"%d" % size if size > LARGE_IN_A_FOLDER else file.read_bytes())
            elif path.is_file():
                with path.open("rb") as stream:
                    hashlib.file_digest(stream, lambda: digest)
                waiting += _mentioned(path)
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error
    return digest.hexdigest()


def _files_in(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "__pycache__")) or path.suffix == ".log":
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _files_in(path)


def _mentioned(script: Path) -> list[Path]:
    """What a script starts, loads or imports, by a name that it spells out."""
    with script.open("rb") as file:
        head = file.read(2)
        if head != b"#!" and script.suffix not in SCRIPT_SUFFIXES:
            return []
        text = (head + file.read(1_000_000)).decode(errors="replace")
    words = dict.fromkeys(_WORD.findall(text))
    is_shell = script.suffix == ".sh" or text.partition("\n")[0].endswith("sh")
    found = _on_path(words) if is_shell else []
    for word in words:
        # The last part alone serves `$(dirname "$0")/net.nnue`.
        beside = script.parent / word.rpartition("/")[2]
        module = script.parent / f"{word.replace('.', '/')}.py"
        found += [path for path in (Path(word), beside, module) if _is_loaded(path)]
    return found


def _is_loaded(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    return path.suffix in SCRIPT_SUFFIXES + LOADED_SUFFIXES or os.access(path, os.X_OK)
