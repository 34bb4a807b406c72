"""Dataset downloads and their manifest."""
