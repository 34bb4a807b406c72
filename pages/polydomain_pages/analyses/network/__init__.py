"""Activations and training history for the Network page."""
