"""Domain descriptors: the matrix Z and the encodings that generate it."""

from polydomain.descriptors.encodings import Encoding

__all__ = ["Encoding"]
