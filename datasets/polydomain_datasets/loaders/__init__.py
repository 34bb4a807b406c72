"""Loaders of the bundled and downloaded datasets."""
