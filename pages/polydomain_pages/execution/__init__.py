"""Job execution, in background threads or in batches."""
