import random

from delegate.runtime.tails import last_line, read_tail


def test_a_tail_is_the_end_of_the_file_and_counts_the_rest(tmp_path):
    log = tmp_path / "log"
    assert read_tail(log, 8) == (b"", 0)
    log.write_bytes(b"one\ntwo\nthree\n")
    assert read_tail(log, 8) == (b"o\nthree\n", 6)
    assert read_tail(log, 8, start=4) == (b"o\nthree\n", 2)
    assert read_tail(log, 8, start=8) == (b"three\n", 0)
    assert read_tail(log, 8).from_line_start() == (b"three\n", 8)
    assert read_tail(log, 3).from_line_start() == (b"ee\n", 11)
    assert read_tail(log, 99).from_line_start().text == "one\ntwo\nthree\n"


def test_the_last_whole_line_is_found_whatever_its_length(tmp_path):
    log, draw = tmp_path / "log", random.Random(0)
    for _ in range(100):
        sizes = draw.choices([0, 1, 4094, 4095, 4096, 40_000], k=draw.randint(1, 4))
        *lines, unfinished = (bytes([65 + n]) * size for n, size in enumerate(sizes))
        whole = b"".join(line + b"\n" for line in lines)
        log.write_bytes(whole + unfinished)
        assert last_line(log) == (lines[-1] if lines else b"", len(whole))
