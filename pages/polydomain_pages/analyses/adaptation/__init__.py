"""Jobs and results of domain adaptation comparisons."""
