"""Convolutions: how a row takes in its sampled children."""
