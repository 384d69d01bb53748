from delegate.runtime.changes import change_lines


def test_each_changed_value_gets_a_line_under_its_full_name():
    before = {"lr": 1, "same": [1], "net": {"width": 8, "depth": 2}, "gone": "x"}
    after = {"new": 3, "lr": 2, "same": [1], "net": {"width": 9, "depth": 2}, "unset": None}
    assert change_lines(before, after, repr) == [
        "lr: was 1, now 2",
        "net.width: was 8, now 9",
        "gone: was 'x', now None",
        "new: was None, now 3",
    ]
