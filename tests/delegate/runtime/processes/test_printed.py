import pytest

from delegate.runtime.processes.printed import last_object


@pytest.mark.parametrize(
    "output",
    [
        '{"a": 0}\n{"a": {"b": 1}}',
        'noise {\n{\n  "a":\n  {\n    "b": 1\n  }\n}\n',
        '50%\r100%\r{"a": {"b": 1}}\r\n',
        '\ufeff{"a": {"b": 1}}',
    ],
)
def test_the_last_object_is_found_however_it_is_printed(output):
    assert last_object(output) == {"a": {"b": 1}}


@pytest.mark.parametrize(
    "output",
    ["", "[1]", '{"a": 1}\ndone', 'got {"a": 1}', '[\n{"a": 1}\n]', '{"a":' * 100_000],
    ids=lambda output: output[:12],
)
def test_output_that_does_not_end_with_an_object_gives_none(output):
    assert last_object(output) is None
