"""Campaigns: ideas or studies, one after another, until a budget is spent."""
