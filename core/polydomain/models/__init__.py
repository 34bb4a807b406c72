"""Fitted models and their selected hyperparameters."""
