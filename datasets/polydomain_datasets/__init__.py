"""Built-in datasets, simulators and readers for user data."""
