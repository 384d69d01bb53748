"""Laying out the files that we commit as Prettier would, so that a check of style passes them."""

import json
import re
import textwrap
import unicodedata

_WIDTH = 80
_TABLE = re.compile(r"^\|.*\n\|[-:| ]+\n(?:\|.*\n)*", re.MULTILINE)


def with_aligned_tables(markdown: str) -> str:
    return _TABLE.sub(lambda table: _aligned(table[0]), markdown)


def as_json(value: object, indent: str = "", taken: int = 0) -> str:
    """`taken` counts the other characters on the value's line."""
    inner, flat = f"{indent}  ", json.dumps(value)
    if isinstance(value, dict) and value:
        keys = [f"{inner}{json.dumps(key)}: " for key in value]
        commas = [1] * (len(value) - 1) + [0]
        pairs = zip(keys, value.values(), commas, strict=True)
        lines = [key + as_json(each, inner, len(key) + comma) for key, each, comma in pairs]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if not isinstance(value, list) or not value:
        return flat
    is_matrix = len(value) > 1 and all(isinstance(each, list) and len(each) > 1 for each in value)
    items = [as_json(each, inner, len(inner) + 1) for each in value]
    if not is_matrix and "\n" not in "".join(items) and taken + len(flat) <= _WIDTH:
        return flat
    if all(type(each) in (int, float) for each in value):
        body = textwrap.fill(flat[1:-1], _WIDTH, initial_indent=inner, subsequent_indent=inner)
    else:
        body = ",\n".join(inner + item for item in items)
    return f"[\n{body}\n{indent}]"


def _aligned(table: str) -> str:
    rows = [
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in table.splitlines()
    ]
    if len(set(map(len, rows))) > 1:
        return table
    columns = []
    for head, rule, *cells in zip(*rows, strict=True):
        width, is_right = max(3, *map(_width, [head, *cells])), rule.endswith(":")
        padded = [_padded(cell, width, is_right) for cell in (head, *cells)]
        columns.append([padded[0], "-" * (width - 1) + (":" if is_right else "-"), *padded[1:]])
    return "".join(f"| {' | '.join(row)} |\n" for row in zip(*columns, strict=True))


def _padded(cell: str, width: int, is_right: bool) -> str:
    room = " " * (width - _width(cell))
    return room + cell if is_right else cell + room


def _width(text: str) -> int:
    visible = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in visible)
