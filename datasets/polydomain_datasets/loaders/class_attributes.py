"""Class attribute tables for zero-shot recognition (section 2.5.1), each of shape (attributes, classes)."""

import pandas as pd

_DIGITS_BY_SEGMENT = {
    "top": "02356789",
    "upper left": "045689",
    "upper right": "01234789",
    "middle": "2345689",
    "lower left": "0268",
    "lower right": "013456789",
    "bottom": "0235689",
}
_PHONETIC_FEATURE_NAMES = ["height", "backness", "rounded", "tense", "long", "diphthong", "rhotic"]
_FEATURES_BY_VOWEL = {
    "heed": (1, 0, 0, 1, 1, 0, 0),
    "hid": (0.8, 0.2, 0, 0, 0, 0, 0),
    "hayed": (0.6, 0, 0, 1, 1, 1, 0),
    "head": (0.4, 0.2, 0, 0, 0, 0, 0),
    "had": (0.2, 0.2, 0, 0, 1, 0, 0),
    "hod": (0, 0.8, 0, 1, 1, 0, 0),
    "hawed": (0.2, 1, 1, 1, 1, 0, 0),
    "hoed": (0.6, 1, 1, 1, 1, 1, 0),
    "hood": (0.8, 0.8, 1, 0, 0, 0, 0),
    "who'd": (1, 1, 1, 1, 1, 0, 0),
    "hud": (0.4, 0.6, 0, 0, 0, 0, 0),
    "heard": (0.5, 0.5, 0, 1, 1, 0, 1),
}


def build_seven_segment_table() -> pd.DataFrame:
    """Return which segments of a seven-segment display each digit lights, shape (7, 10)."""
    is_lit = [[str(digit) in digits for digit in range(10)] for digits in _DIGITS_BY_SEGMENT.values()]
    return pd.DataFrame(is_lit, index=list(_DIGITS_BY_SEGMENT), dtype=float)


def build_phonetic_feature_table() -> pd.DataFrame:
    """Return the phonetic features of General American vowels, shape (7, 12).

    They are model-written from textbook phonetics and not fitted to any recording. Height ranges from 0 (open) to 1
    (close), and backness from 0 (front) to 1 (back). The other features are binary.
    """
    return pd.DataFrame(_FEATURES_BY_VOWEL, index=_PHONETIC_FEATURE_NAMES, dtype=float)
