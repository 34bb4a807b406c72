"""Panels that the dashboard's pages render."""
