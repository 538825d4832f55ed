"""The servers that run beside adpick: its baselines, and a delay in front of Redis."""
