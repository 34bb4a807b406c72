"""Synthetic problems that several test modules share."""
