"""The page of a real campaign, whose ledger is the format's sample."""

import re
from pathlib import Path

from delegate.harness.campaigns import page
from delegate.harness.state.ledger import read_ledger

SAMPLE = Path(__file__).parents[3] / "fixtures/campaign/digits.json"


def test_the_sample_opens_and_its_plot_compounds_the_shares(project):
    project.commit({"summaries/campaigns/digits.json": SAMPLE.read_text()})
    ledger = read_ledger(project.repository, "digits", "main")
    facts = page.as_facts(ledger)
    assert (len(facts["ideas"]), facts["confirmations_left"]) == (10, 73)
    plot = page.files_of(ledger, project.prepare().log.run)["summaries/campaigns/digits.svg"]
    # The landed gains add up to 194%, and a loss cannot fall by over 100%.
    assert 70 < max(map(float, re.findall(r">([\d.]+)</text>", plot))) <= 100
