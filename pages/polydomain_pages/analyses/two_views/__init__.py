"""Jobs and results of two-view comparisons."""
