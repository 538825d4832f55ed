"""The clicks that each policy loses in simulated worlds."""
