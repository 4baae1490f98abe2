"""Fitting, predicting, saving and loading."""
