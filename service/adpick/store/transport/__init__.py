"""Carries commands to Redis, whatever they mean: connections, deadlines and failovers."""
