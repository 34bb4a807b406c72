"""Per-session state and uploaded files."""
