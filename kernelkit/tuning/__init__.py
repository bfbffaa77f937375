"""Costs and thresholds."""
