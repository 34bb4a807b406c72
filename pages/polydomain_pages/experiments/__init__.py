"""Reproducible experiments with checked claims."""
