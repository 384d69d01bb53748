import pytest

from delegate.runtime.documents import parse_toml
from delegate.runtime.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_blob_is_read_as_its_file_would_be(encoding):
    assert parse_toml('a = """é\r\nb"""\r\n'.encode(encoding), "blob") == {"a": "é\nb"}


def test_a_mistake_is_told_in_the_parsers_words_with_its_place():
    with pytest.raises(InputError, match=r"x\.toml is not valid TOML: .*line 2, column 5"):
        parse_toml("a = 1\nb = \u201cmake\u201d", "x.toml")


@pytest.mark.parametrize("depth", [210, 400, 20_000])
@pytest.mark.parametrize("shape", ["array", "key", "header", "inline key"])
def test_absurd_nesting_is_refused(shape, depth):
    key = "a" + ".a" * depth
    text = {
        "array": "a = " + "[" * depth + "]" * depth,
        "key": f"{key} = 1",
        "header": f"[{key}]",
        "inline key": f"b = {{{key} = 1}}",
    }[shape]
    with pytest.raises(InputError, match=r"x\.toml nests too deeply"):
        parse_toml(text, "x.toml")


def test_every_kind_of_value_is_kept():
    values = parse_toml(f"a = [inf, 1979-05-27T07:32:00Z, 07:32:00, {10**40}]", "x.toml")
    assert values["a"][0] > values["a"][3] == 10**40
    assert values["a"][1].hour == values["a"][2].hour == 7
