"""Match column names and levels that differ only in case, whitespace or padding zeros."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from polydomain.errors import InputError, format_list

_LEADING_ZEROS = re.compile(r"(?<![\d.,])0+(?=\d)")
_DECIMAL_NUMBER = re.compile(r"[-+]?\d+\.\d+")


def normalise_name(name: str) -> str:
    """Return the key that all spellings of a column name or level share: " Store 07" gives "store7"."""
    text = unicodedata.normalize("NFKC", name).casefold().removesuffix(" 00:00:00")
    text = "".join(_LEADING_ZEROS.sub("", text).split())
    return text.rstrip("0").rstrip(".") if _DECIMAL_NUMBER.fullmatch(text) else text


def find_candidates(names: Iterable[Hashable], choices: Iterable[Hashable]) -> dict[str, list[str]]:
    """Return, for each string in ``names``, the strings in ``choices`` that have the same key."""
    choices_by_key = defaultdict(list)
    for choice in choices:
        if isinstance(choice, str):
            choices_by_key[normalise_name(choice)].append(choice)
    return {name: choices_by_key[normalise_name(name)] for name in names if isinstance(name, str)}


def match_headers(headers: Iterable[Hashable], expected: Collection[Hashable]) -> dict[str, str]:
    """Return the renaming of ``headers`` that supplies the ``expected`` columns without an exact match."""
    present, required = dict.fromkeys(headers), dict.fromkeys(expected)
    if not (missing := [name for name in required if name not in present]):
        return {}
    renaming: dict[str, str] = {}
    for name, candidates in find_candidates(missing, (header for header in present if header not in required)).items():
        if len(candidates) > 1:
            raise InputError(
                f"Columns {format_list(map(repr, candidates))} all match {name!r}. Rename or drop the others."
            )
        if candidates:
            if (header := candidates[0]) in renaming:
                raise InputError(f"Column {header!r} matches both {renaming[header]!r} and {name!r}. Rename it.")
            renaming[header] = name
    return renaming
