"""The options for reading a user's file."""

from dataclasses import dataclass
from typing import Annotated, Any

from polydomain.errors import InputError, require_choice
from polydomain.utils.deserialisation import Key, from_json, serialise_value

DATE_ORDERS = ("day-first", "month-first", "year-first")
DECIMAL_SEPARATORS = ("point", "comma")


@dataclass(frozen=True)
class Reading:
    """How to read a file. An option that is ``None`` is inferred from the file."""

    dates: Annotated[str | None, Key("dates")] = None
    """The order of ambiguous dates: "day-first" or "month-first". "year-first" reads 24-01-31 as in 2024."""
    decimal: Annotated[str | None, Key("decimal")] = None
    """The decimal separator of ambiguous numbers: "point" or "comma"."""
    encoding: Annotated[str | None, Key("encoding")] = None
    separator: Annotated[str | None, Key("separator")] = None
    header: Annotated[int | None, Key("header")] = None
    """The row that holds the column names, counted from 1; 0 if there is none."""
    pattern: Annotated[str | None, Key("pattern")] = None
    """For images: a regular expression for a file's name, whose named groups become columns."""
    shape: Annotated[tuple[int, ...] | None, Key("shape")] = None
    """For images: the height and width of the pixel grid."""
    max_year: Annotated[int | None, Key("max_year")] = None
    """The last year that a two-digit year can mean: with 2068, 55 is 2055 and 69 is 1969."""
    totals: Annotated[bool | None, Key("totals")] = None
    """Whether a last row named "Total" is dropped, whatever its values."""
    index: Annotated[bool | None, Key("index")] = None
    """For Parquet: False leaves out a pandas index that is not stored as a named column."""
    inferred: Annotated[tuple[str, ...] | None, Key("inferred")] = None
    """Which of "dates" and "decimal" were inferred from a file. Another file's own cells override those."""

    def __post_init__(self) -> None:
        require_choice("order of dates", self.dates or DATE_ORDERS[0], DATE_ORDERS)
        require_choice("decimal mark", self.decimal or DECIMAL_SEPARATORS[0], DECIMAL_SEPARATORS)
        if self.separator is not None and not (len(self.separator) == 1 and self.separator.isascii()):
            raise InputError(f"The separator must be one ASCII character, got {self.separator!r}.")
        if self.header is not None and self.header < 0:
            raise InputError(f"header must be a row number from 1, or 0 for no header, got {self.header}.")
        if self.max_year is not None and not 1900 <= self.max_year <= 2199:
            raise InputError(f"max_year must be from 1900 to 2199, got {self.max_year}.")
        if self.shape is not None and not (len(self.shape) == 2 and 1 <= min(self.shape) <= max(self.shape) <= 128):
            raise InputError(f"shape must be a height and a width from 1 to 128 pixels, got {self.shape}.")

    def get_explicit_option(self, option: str) -> str | None:
        """Return the value of ``option`` ("dates" or "decimal"), or None if it was inferred."""
        return None if option in (self.inferred or ()) else {"dates": self.dates, "decimal": self.decimal}[option]

    def to_json(self) -> dict[str, Any]:
        """Return the options that are not None, as JSON-compatible values."""
        return {key: value for key, value in serialise_value(self).items() if value is not None}

    @classmethod
    def from_json(cls, data: object) -> Reading:
        """Validate and deserialise the output of ``to_json``."""
        return from_json(cls, data, "the reading options")
