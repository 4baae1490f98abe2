"""Exact point-in-time aggregates of each example's history, derived from the schema and the horizon."""
