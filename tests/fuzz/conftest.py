"""Seeded damage to sound samples. A reader may accept the result, or refuse it in our own words."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

from delegate.runtime.errors import DelegateError

FIXTURES = Path(__file__).parents[1] / "fixtures"
SOAK_TIMES_AS_MANY = 60

NUMBERS = [b"0", b"-1", b"255", b"65536", b"2147483648", b"1e308", b"nan", b"inf", b"9" * 25]
SCRAPS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"#$%&'()*,-./:;<=>?[\\]`{|}\x1b\xff"),
    *(text.encode() for text in ("\xa0", "\ufeff", "\u2028", "\u0663", "\xb2", "\U0001f600")),
    *(b"---\n", b"```", b"!!python/name:os.system ", b"[" * 3000, b"9" * 5000, b"x" * 300),
]
VALUES = [None, True, -1, 0, 0.5, 1e300, float("nan"), 10**30, "", "x", [], [None], {}, {"x": []}]
TOML_VALUES = b'true|-1|0|0.5|1e300|""|"x"|[]|[1]|["x"]|[[]]|{}|{x = 1}|2024-01-02'.split(b"|")


def flip_bit(data, at, rng):
    return (
        data[:at] + bytes(byte ^ 1 << rng.randrange(8) for byte in data[at:][:1]) + data[at + 1 :]
    )


def cut_short(data, at, rng):
    return data[:at]


def drop_some(data, at, rng):
    return data[:at] + data[at + rng.choice([1, 2, 8, 64]) :]


def insert_scrap(data, at, rng):
    return data[:at] + rng.choice(SCRAPS) + data[at:]


def move_line(data, at, rng):
    lines = data.splitlines(keepends=True) or [b""]
    line = rng.choice(lines) if rng.random() < 0.5 else lines.pop(rng.randrange(len(lines)))
    lines.insert(rng.randint(0, len(lines)), line)
    return b"".join(lines)


def swap_word(data, at, rng):
    return _replace_one(rb"[\w.]+", data, [b"", *re.findall(rb"[\w.]+", data[:4000])], rng)


def swap_number(data, at, rng):
    return _replace_one(rb"\d+", data, NUMBERS, rng)


def swap_value(data, at, rng):
    """Keeps JSON, TOML and YAML well formed, to reach what lies behind their parsers."""
    head, newline, last = data.rstrip().rpartition(b"\n")
    for before, text in ((b"", data), (head + newline, last)):
        try:
            return before + json.dumps(_with_other_value(json.loads(text), rng)).encode() + b"\n"
        except (ValueError, RecursionError):
            continue
    return _replace_one(rb"(?<=[=:] ).+", data, TOML_VALUES, rng)


HARMS = [flip_bit, cut_short, drop_some, insert_scrap, move_line, swap_word, swap_number]
HARMS += [swap_value] * 3


def _replace_one(pattern, data, choices, rng):
    spans = [found.span() for found in re.finditer(pattern, data)]
    start, end = rng.choice(spans or [(0, 0)])
    return data[:start] + rng.choice(choices) + data[end:]


def _with_other_value(value, rng):
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice(VALUES)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = _with_other_value(value[key], rng)
    if rng.random() < 0.1:
        del value[key]
    return value


def damaged(sample, seed):
    rng, data = random.Random(seed), sample
    for harm in rng.choices(HARMS, k=rng.choice([1, 1, 1, 2, 4])):
        # Headers come first, and are what a binary file's reader has to trust.
        data = harm(data, rng.randint(0, min(len(data), rng.choice([64, 2000, len(data)]))), rng)
    return data


@pytest.fixture(params=["quick", pytest.param("long", marks=pytest.mark.soak)])
def fuzz(request):
    """`fuzz(sample, read, trials)` gives `read` so many damaged copies of the bytes `sample`.

    A hang meets the suite's time limit, and a panic in Rust is no `DelegateError`.
    """

    def fuzz(sample, read, trials):
        read(sample)
        for seed in range(trials * (SOAK_TIMES_AS_MANY if request.param == "long" else 1)):
            data = damaged(sample, seed)
            try:
                read(data)
            except DelegateError as error:
                assert 0 < len(str(error)) < 20_000, f"seed {seed}"
            except BaseException as error:
                error.add_note(f"seed {seed}: {data!r:.3000}")
                raise

    return fuzz


@pytest.fixture
def fuzz_file(fuzz):
    """As `fuzz`, but the damage is done to the file at `path`, which `read()` opens."""

    def fuzz_file(path, read, trials):
        def write_and_read(data):
            path.unlink()  # A reader may still have the last one mapped.
            path.write_bytes(data)
            read()

        fuzz(path.read_bytes(), write_and_read, trials)

    return fuzz_file


@pytest.fixture
def stored(tmp_path):
    """A copy of a folder of tests/fixtures."""
    return lambda name, to=None: shutil.copytree(FIXTURES / name, to or tmp_path / name)
