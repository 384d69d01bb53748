"""The scripts that are part of a check, as against the programs that it tries."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator

_INTERPRETER = r"(?:ba|z|da)?sh|source|\.|python[\d.]*|node|tsx|ruby|perl|Rscript|julia|run"
_PREFIX = r"(?:\w+=\S*|exec|then|do|if|!|env|nice|time|xvfb-run|timeout|-\S+|\d\w*)\s+"
_RUNS = re.compile(
    rf"(?:(?<![\w.-])(?:{_INTERPRETER})(?:\s+(?:-\w*o\s+\w+|-\S+))*\s+|^[\s(@-]*(?:{_PREFIX})*+)"
    r"""(?=("[^"]+"|'[^']+'|[^\s;)]+))"""
)
_FOLDER_VARIABLE = re.compile(r"""\$\(dirname [^)]*\)"?/|\$[{(]?\w+[})]?"?/""")
_OUTPUT_IS_USED = re.compile(r"\||\$\(|`|(?<!2)>(?!&| ?/dev/null)")
_NAMED_AS_TOOLING = re.compile(
    r"test|spec|check|bench|lint|verif|valid|eval|measure|(^|/)(\.?ci|scripts?|tools?)[/.]", re.I
)
_RECIPES = {
    r"\b(make|just)\b": r"(.*/)?([Mm]akefile|GNUmakefile|[Jj]ustfile|.*\.mk)",
    r"\b(npm|pnpm|yarn|bun)\b": r"(.*/)?package\.json",
}


def scripts_of(
    commands: Iterable[str], files: Collection[str], read: Callable[[str], str]
) -> set[str]:
    """Those of `files` whose exit code a command passes on, and the tooling that these call.

    A program whose output is compared, or that a test script calls, is the check's subject.
    """
    found: set[str] = set()
    recipes: set[str] = set()
    waiting = [(command, True) for command in commands]
    while waiting:
        text, is_command = waiting.pop()
        for name, decides in _calls(text):
            for path in (each for each in files if f"/{each}".endswith(f"/{name}")):
                is_tooling = (is_command and decides) or _NAMED_AS_TOOLING.search(path)
                if is_tooling and path not in found:
                    found.add(path)
                    if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", read(path)):
                        waiting.append((read(path), False))
        for tool, pattern in _RECIPES.items():
            if re.search(tool, text):
                unread = set(filter(re.compile(pattern).fullmatch, files)) - recipes
                recipes |= unread
                waiting += (
                    (read(path).replace('": "', "\n").replace('"', " "), False) for path in unread
                )
    return found


def _calls(text: str) -> Iterator[tuple[str, bool]]:
    """The end of each path that a shell text may run, and whether only its exit code is used."""
    for command in re.split(r"&&|\|\||[;\n]", _FOLDER_VARIABLE.sub("", text)):
        decides = not _OUTPUT_IS_USED.search(command)
        for part in re.split(r"\||\$\(|`", command):
            names = [found[1].strip("\"'") for found in _RUNS.finditer(part)]
            names += (f"{name.replace('.', '/')}.py" for name in re.findall(r"-m\s+([\w.]+)", part))
            for name in names:
                yield posixpath.normpath(f"/{name}").lstrip("/"), decides
