"""Interactive lessons, loaded from TOML files."""
