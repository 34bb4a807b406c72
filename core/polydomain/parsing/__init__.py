"""Parsing of numbers and dates in text, shared by the file readers and DataFrame input."""
