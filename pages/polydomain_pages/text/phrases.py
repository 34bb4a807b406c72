"""Lists, counts and the names of domains, for use inside sentences."""

from collections.abc import Sequence

from polydomain.domains import Domain, label
from polydomain.errors import format_list
from polydomain_pages.scenario.data_config import DataConfig

_MIN_LEVEL_LETTERS = 4


def join_with_and(items: Sequence[str]) -> str:
    """Join ``items`` as in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return ``count`` with ``noun``, pluralised by adding "s": "1 row", "2 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_domain(domain: Domain, factors: Sequence[object]) -> str:
    """Name ``domain`` in a sentence. A level that is a number or a short code follows its factor: "store 12"."""
    levels = [
        level if sum(map(str.isalpha, level)) >= _MIN_LEVEL_LETTERS else f"{factor} {label((level,))}"
        for factor, level in zip(factors, domain, strict=True)
    ]
    return label(tuple(levels))


def describe_domains(domains: Sequence[Domain], factors: Sequence[object], max_items: int = 3) -> str:
    """List the first ``max_items`` of ``domains`` as ``describe_domain`` names them, and count the others."""
    return format_list((describe_domain(domain, factors) for domain in domains), max_items)


def format_domain_kind(data_config: DataConfig) -> str:
    """Name what defines a domain: the single factor, or the combination of factors."""
    return (
        data_config.factors[0]
        if len(data_config.factors) == 1
        else f"combination of {join_with_and(data_config.factors)}"
    )
