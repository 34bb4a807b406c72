"""Job definitions and the aggregation of their results."""
