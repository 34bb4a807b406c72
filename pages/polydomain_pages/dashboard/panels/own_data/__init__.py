"""The panels of the Your data page."""
