"""Hyperparameter selection."""
