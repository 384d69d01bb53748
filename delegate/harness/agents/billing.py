"""Putting a price on every call to a model, so that the limit on cost always binds."""

from collections.abc import Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

from delegate.harness.backends.events import Charged
from delegate.harness.config import Price
from delegate.harness.state.run import Spending

HIGH_PRICE = Price(input=15, output=75, cached=1.5)
"""For a model of unknown price. Few cost more."""


def stated_price(prices: Mapping[str, Price], model: str) -> Price | None:
    """A name may leave out the provider. The longest name or pattern that fits decides."""
    names = (model, model.partition("/")[2])
    fitting = [key for key in prices if any(fnmatchcase(name, key) for name in names)]
    return prices[max(fitting, key=len)] if fitting else None


def after(
    spending: Spending, charge: Charged, stated: Price | None, listed: Price | None
) -> Spending:
    """`stated` is the user's price, and `listed` the one in the agent's settings."""
    price, tokens = stated or listed or HIGH_PRICE, charge.tokens
    cached = price.input if price.cached is None else price.cached
    cost = (
        tokens.input * price.input + tokens.output * price.output + tokens.cached * cached
    ) / 1e6
    if charge.dollars and not stated:
        cost = charge.dollars
    is_unpriced = not (stated or listed or charge.dollars)
    return replace(
        spending,
        tokens=spending.tokens + sum(tokens),
        cost=spending.cost + cost,
        is_estimate=spending.is_estimate or (cost > 0 and (is_unpriced or charge.is_estimate)),
        local_cost=spending.local_cost + (cost if is_unpriced and charge.is_local else 0),
    )
