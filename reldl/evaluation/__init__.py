"""Metrics and baselines, computed from plain predictions."""
