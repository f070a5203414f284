"""Rollouts and faults for an hour, with one raywarden. Run as `scripts/soak`."""
