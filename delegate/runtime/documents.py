"""TOML and YAML front matter, read within limits."""

import re
import tomllib
from pathlib import Path
from typing import Any

import yaml
from pydantic_core import from_json, to_json

from delegate.runtime.errors import InputError
from delegate.runtime.files import decode_text, read_text

MAX_SETTINGS_BYTES = 100_000
MAX_NESTING = 20
"""Of YAML, whose parser would overflow the C stack."""

_NO_BREAK_SPACE = "\xa0"
_OPENING = re.compile(r"---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.MULTILINE)
_NUMBER_SIGN = re.compile(r" #\d")
_KEY_LINE = re.compile(r"""[ \t]*(?:["']?[\w-]+["']?[ \t]*[:=]|\{)""")
_ENDLESS_KEY = re.compile(r"""(?:^|[{,])[\[ \t]*+(?:[\w"' -]++\.){200}""", re.MULTILINE)
"""`a.a.a...`, over which tomllib would spend minutes and gigabytes."""


def read_toml(path: Path) -> dict[str, Any]:
    return parse_toml(read_text(path, MAX_SETTINGS_BYTES), path)


def parse_toml(content: str | bytes, source: object) -> dict[str, Any]:
    """`content` is text, or the bytes of a file, such as a git blob."""
    if len(content) > MAX_SETTINGS_BYTES:
        raise InputError(f"{source} is over {MAX_SETTINGS_BYTES:,} characters. Shorten it.")
    text = decode_text(content, source) if isinstance(content, bytes) else content
    too_deep = InputError(f"{source} nests too deeply. Flatten it.")
    if _ENDLESS_KEY.search(text):
        raise too_deep
    try:
        values = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{source} is not valid TOML: {error}. Correct it.") from error
    try:
        from_json(to_json(values))  # Settings are stored as JSON, whose depth pydantic limits.
    except ValueError:
        raise too_deep from None
    return values


def split_front_matter(text: str, source: object) -> tuple[dict[str, Any], str]:
    """The keys between `---` on line one and the next `---`, and the rest of the text, untouched.

    Values stay strings, so `true` may be a command. A rule on line one with prose beneath it is
    no front matter.
    """
    opening = _OPENING.match(text)
    if not opening:
        return {}, text
    closing = _CLOSING.search(text, opening.end())
    block = text[opening.end() : closing.start() if closing else None]
    # YAML takes a no-break space for a letter, so a key indented with one would get another name.
    block = block.replace(_NO_BREAK_SPACE, " ")
    lines = (line for line in block.split("\n") if line.strip() and not line.startswith("#"))
    if not _KEY_LINE.match(next(lines, "")):
        return {}, text
    if not closing:
        raise InputError(f"{source}: the front matter on line 1 never ends. Close it with `---`.")
    if len(block) > MAX_SETTINGS_BYTES:
        raise InputError(f"{source}: the front matter is over {MAX_SETTINGS_BYTES:,} characters.")
    return _parse_yaml(block, source), text[closing.end() :]


def _parse_yaml(block: str, source: object) -> dict[str, Any]:
    try:
        _check_shape(block)
        values = yaml.load(block, _Loader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 2}" if mark else ""
        problem = getattr(error, "problem", None) or error
        raise InputError(
            f"{source}{where}: the front matter is not valid YAML: {problem}. "
            "Indent with spaces, and quote a value with `: `, ` #` or a symbol at its start."
        ) from error
    if not isinstance(values, dict):
        raise InputError(f"{source}: the front matter must be lines of `key: value`.")
    return values


def _check_shape(block: str) -> None:
    depth, lines = 0, [*block.splitlines(), ""]
    for event in yaml.parse(block, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise _refusal(f"it nests more than {MAX_NESTING} levels deep", event)
        is_bare = isinstance(event, yaml.ScalarEvent) and not event.style
        if is_bare and (end := event.end_mark) and _NUMBER_SIGN.match(lines[end.line], end.column):
            raise _refusal("`#` starts a comment, which would cut this value short", event)
        if isinstance(event, yaml.AliasEvent):  # A few lines of them expand to gigabytes.
            raise _refusal("aliases (`*name`) are not read", event)


class _Loader(yaml.CBaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:  # YAML would keep the last, and drop a check in silence.
                raise _refusal(f"`{key.value}` is given twice", key)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _refusal(problem: str, at: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=at.start_mark)
