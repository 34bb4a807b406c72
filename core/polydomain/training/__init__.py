"""Model fitting on a prepared training set."""
