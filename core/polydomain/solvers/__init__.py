"""Solvers that minimise the training objective."""
