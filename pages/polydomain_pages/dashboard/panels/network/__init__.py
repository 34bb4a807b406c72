"""The panels of the Network page."""
