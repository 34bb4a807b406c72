"""The dashboard and the command line."""

from pathlib import Path

ENTRY = Path(__file__).parent / "entry" / "main.py"
