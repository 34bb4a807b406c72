"""Utilities for file output, locking, memory limits and deserialisation."""
