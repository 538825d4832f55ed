"""Simulates campaigns over days of traffic, to tell whether what is sold can be delivered."""
