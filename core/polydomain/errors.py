"""Exception and warning classes, and helpers that format their messages."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line imports this module before it needs numpy
    import numpy as np


class InputError(ValueError):
    """The data or a parameter value is invalid. The message is shown to the user."""


class Ambiguous(InputError):
    """A file has two valid parses. Read it again with ``Reading(**{option: choice})`` to select one."""

    def __init__(self, description: str, request: str, option: str, choices: Mapping[str, str]) -> None:
        super().__init__(f"{description} {request}")
        self.description = description
        self.request = request
        self.option = option
        """The field of ``Reading`` that resolves the ambiguity."""
        self.choices = dict(choices)
        """For each value of ``option``, how the example cell would be parsed."""

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.description, self.request, self.option, self.choices)


class UndeterminedWarning(UserWarning):
    """A prediction was requested for a domain whose model the training domains do not determine."""


class InputWarning(UserWarning):
    """A value of X was converted, imputed, not seen in training or out of range, or a label in y is suspect."""


def format_rows(mask: np.ndarray) -> str:
    """Return the count and the first 1-based numbers of the rows where the boolean array ``mask`` is true."""
    row_numbers = mask.nonzero()[0] + 1
    if len(row_numbers) == len(mask):
        return "this row" if len(mask) == 1 else f"all {len(mask):,} rows"
    examples = ", ".join(map(str, row_numbers[:3]))
    if len(row_numbers) > 3:
        examples += ", …"
    noun = "rows" if len(row_numbers) > 1 else "row"
    return f"{len(row_numbers):,} of {len(mask):,} rows ({noun} {examples})"


def format_list(items: Iterable[object], max_items: int = 6) -> str:
    """Join the first ``max_items`` of ``items`` with commas, and append the count of any others."""
    texts = [str(item) for item in items]
    suffix = f" and {len(texts) - max_items} more" if len(texts) > max_items else ""
    return ", ".join(texts[:max_items]) + suffix


def require_choice(parameter_name: str, value: object, choices: Iterable[object]) -> None:
    """Raise an ``InputError`` that lists ``choices``, unless ``value`` is one of them."""
    allowed = list(choices)
    if value not in allowed:
        raise InputError(f"Unknown {parameter_name} {value!r}. Choose from: {format_list(allowed, max_items=20)}.")
