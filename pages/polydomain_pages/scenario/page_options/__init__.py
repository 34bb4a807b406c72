"""Options of individual dashboard pages."""
