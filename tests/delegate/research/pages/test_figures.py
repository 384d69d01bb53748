from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from delegate.research.design import definition
from delegate.research.evidence.verdicts import Finding
from delegate.research.pages.figures import LEFT, RIGHT, Axis, draw
from delegate.research.statistics.intervals import Estimate


def picture(estimate, values=(), metric="s.m"):
    test = definition.Test(prediction="P1", metric="s.m", above=0)
    test = test.model_copy(update={"metric": metric})
    finding = Finding(test, "", "", "supported", estimate, values)
    return ElementTree.fromstring(draw({"First run": finding}))


def marks(svg, kind):
    return svg.findall(f".//*[@class='{kind}']")


def test_each_mark_stands_over_its_value_on_the_axis():
    svg = picture(Estimate(2, 1, 4), [1, 2, 3])

    at = {tick.text: tick.get("x") for tick in marks(svg, "tick")}
    assert list(at) == ["0", "1", "2", "3", "4"]
    assert marks(svg, "estimate")[0].get("cx") == at["2"]
    assert marks(svg, "interval")[0].get("d") == f"M{at['1']} 0H{at['4']}"
    assert [seed.get("d").split()[0] for seed in marks(svg, "seed")] == [f"M{at[n]}" for n in "123"]
    assert not marks(svg, "open")


def test_an_open_interval_runs_to_the_edge_and_ends_in_an_arrow():
    svg = picture(Estimate(2, low=1))

    assert marks(svg, "interval")[0].get("d").endswith(f"H{RIGHT}")
    assert len(marks(svg, "open")) == 1


def test_a_withheld_interval_is_not_drawn():
    svg = picture(Estimate(2))

    assert len(marks(svg, "estimate")) == 1
    assert marks(svg, "interval") == marks(svg, "open") == []


def test_a_name_stays_text():
    name = "s.<script>&$x$"

    assert any(name in text for text in picture(Estimate(2), metric=name).itertext())


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=4))
def test_any_values_get_an_axis_that_holds_them(values):
    axis = Axis.around(values, LEFT, RIGHT)

    assert axis.low <= min(values) <= max(values) <= axis.high
    assert 2 <= len(axis.ticks()) <= 7
    assert all(LEFT <= axis.pixel(each) <= RIGHT for each in [*values, *axis.ticks()])
