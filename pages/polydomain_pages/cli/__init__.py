"""The command-line interface."""

RECOMMENDED = "recommended"
"""The value of ``fit --method`` that compares the methods first, and fits the recommended one."""
