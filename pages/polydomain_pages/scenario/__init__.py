"""The user's state and its serialisation to URLs and files."""
