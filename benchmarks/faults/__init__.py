"""Callers that keep their own log, and the faults that they are put through."""
