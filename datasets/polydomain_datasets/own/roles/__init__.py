"""Column roles: their schema, inference and validation."""
