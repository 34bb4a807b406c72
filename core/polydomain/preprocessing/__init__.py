"""Feature and target encoding, data splits and principal components."""
