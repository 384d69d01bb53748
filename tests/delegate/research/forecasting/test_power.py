import pytest
from scipy import stats

from delegate.research.forecasting.power import Power


@pytest.mark.parametrize("seeds", [3, 4, 7, 30, 1000])
@pytest.mark.parametrize(("tests", "attempt"), [(1, 1), (3, 2), (20, 10)])
def test_the_chance_of_support_is_scipys_noncentral_t(seeds, tests, attempt):
    power = Power("seeds", seeds, tests, attempt)

    for effect in (0, power.detectable / 2, power.detectable, power.detectable * 1.5):
        expected = stats.nct.sf(power.critical, seeds - 1, effect * seeds**0.5)
        assert power.chance(effect) == pytest.approx(expected, abs=1e-5)
    assert power.chance(power.detectable) == pytest.approx(0.8, abs=1e-4)
