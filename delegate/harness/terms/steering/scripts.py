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
_IS_A_TEST = re.compile(r"(.*/)?(test_\w+|\w+[._](test|spec)|tests?)\.(py|[cm]?js|ts)")
_ONLY_PASSES_ON = re.compile(r"\s*(tee|tail|head|cat)\b")
_SETTINGS_FILE = re.compile(
    r"\s(?:-c|--config(?:-file)?|--rcfile|--settings)[= ]+"
    r"(\S+\.(?:ini|toml|cfg|json|ya?ml|[cm]?js))\b"
)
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
    """Those of `files` that give a command's result, and the tooling that these call.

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
                if is_tooling and path not in found and not _IS_A_TEST.fullmatch(path):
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
    """The end of each path that a shell text may run, and whether that gives the result."""
    commands = re.split(r"&&|\|\||[;\n]", _FOLDER_VARIABLE.sub("", text).strip())
    for number, command in enumerate(commands, 1):
        is_saved_for_later = number < len(commands) and re.search(r">(?!&| ?/dev/null)", command)
        outer, *substituted = re.split(r"\$\(|`", command)
        stages = outer.split("|")
        for place, part in enumerate([*stages, *substituted]):
            is_last = place < len(stages) and all(map(_ONLY_PASSES_ON.match, stages[place + 1 :]))
            for name in _names(part):
                yield posixpath.normpath(f"/{name}").lstrip("/"), is_last and not is_saved_for_later


def _names(command: str) -> Iterator[str]:
    if re.search(r"sh -n\b", command):  # It only parses the script.
        return
    yield from (found[1].strip("\"'") for found in _RUNS.finditer(command))
    yield from _SETTINGS_FILE.findall(command)
    for module in re.findall(r"-m\s+([\w.]+)", command):
        yield from (module.replace(".", "/") + end for end in (".py", "/__main__.py"))
