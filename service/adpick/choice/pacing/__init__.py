"""Spreads campaigns' goals and budgets over their time. docs/maths.md has the method."""
