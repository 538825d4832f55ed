"""Spreads campaigns' goals and budgets over their time. docs/campaigns.md has the method."""
