"""Keyword matching and deduplication of column names.

Keywords drive heuristics, such as suggested roles, whose results the user sees.
"""

import re
from collections.abc import Container

_KEYWORD_TEXT = {
    "date": "date datetime timestamp stamp datum fecha",
    "birth": "born birth birthday birthdate dob",
    "identifier": "id ids key uuid guid index idx row nr no number serial",
    "target": "target y label class outcome response",
    "outcome": "sales revenue profit demand rentals count cnt total price cost score yield result churn",
    "class": "target y label class outcome category type kind digit species grade status",
    "location": "domain store shop site clinic hospital school branch sensor device station plant factory machine "
    "region country state city location market source origin centre center lab zone district",
    "condition": "season workingday workday weekend shift condition pose angle segment channel group",
    "hour": "hour hr",
    "code": "month mnth mon weekday dow dayofweek quarter weather weathersit code type category kind",
    "individual": "person patient subject customer user participant speaker household student client",
    "measurement": "age price income size weight height temperature distance amount",
}
_KEYWORDS = {category: frozenset(words.split()) for category, words in _KEYWORD_TEXT.items()}


def matches_name_keywords(name: str, *categories: str) -> bool:
    """Whether ``name`` ends in a keyword of one of ``categories``, optionally followed by "id", "name" or "code"."""
    words = re.findall(r"[^\W_]+", re.sub(r"\(.*\)|(?<=[a-z])(?=[A-Z])", " ", name).lower())
    endings = {*words[-1:], "".join(words[-2:])}
    if words[-1:] in (["name"], ["code"]) or endings & _KEYWORDS["identifier"]:
        endings.update(words[-2:])
    return any(endings & _KEYWORDS[category] for category in categories)


def make_unique_name(name: str, existing_names: Container[str]) -> str:
    """Return ``name``, with the first suffix " (2)", " (3)", ... needed to make it absent from ``existing_names``."""
    candidate, number = name, 1
    while candidate in existing_names:
        number += 1
        candidate = f"{name} ({number})"
    return candidate
