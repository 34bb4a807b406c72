"""Domain adaptation algorithms, one module per family."""
