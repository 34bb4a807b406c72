"""Parse dates in common formats: 31/01/24, Aug. 5, 2019, and spreadsheet serial numbers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from polydomain.parsing.text_column import MONTHS, TextColumn, match_pattern, try_cast

TIMESTAMP_DTYPE = "datetime64[us]"
POSIX_MAX_YEAR = 2068
"""The latest year that ``strptime`` gives a two-digit year; also used if a model file has no ``max_year``."""
MAX_YEAR = 2039
"""The default latest year for a two-digit year. It is a constant so that table digests do not change with time."""
_NAT = np.datetime64("NaT", "us")
_DATE_PATTERN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    r"(?P<day>[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{1,4}|[0-9]{1,4}\. ?[0-9]{1,2}\. ?[0-9]{4}"
    r"|[0-9]{2,4}\.[0-9]{2}\.[0-9]{2}"
    r"|(?:19|20)[0-9]{2}[-/][01][0-9]|(?:[0-9]{1,4}(?:st|nd|rd|th|\.)?[-/ ]?)?"
    rf"(?:{'|'.join(MONTHS)})[a-z]*\.?[-/ ]?"
    r"(?:[0-9]{1,2}(?:st|nd|rd|th)?,?[-/ ])?[0-9]{2,4})"
    r"(?:(?:T|,? +)(?P<hour>[01]?[0-9]|2[0-4]):(?P<minute>[0-5][0-9])(?::(?P<second>[0-6][0-9](?:\.[0-9]+)?))?"
    r" ?(?P<meridiem>[ap]m)? ?(?:Z|UTC|GMT|[+-][0-9]{2}:?(?:[0-9]{2})?)?)?$"
)
_UNAMBIGUOUS_FORMATS = ("%Y %m %d", "%Y %m", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%Y %b %d", "%b %Y")
_FORMATS_BY_ORDER = {"day-first": ("%d %m %Y", "%d %m %y"), "month-first": ("%m %d %Y", "%m %d %y")}


@dataclass(frozen=True)
class ParsedDates:
    """The day-first and month-first parses of a ``TextColumn``, one entry per value; NaT where a parse fails."""

    day_first: np.ndarray
    month_first: np.ndarray
    has_short_year: np.ndarray
    """Mask of the values with a two-digit year."""

    @classmethod
    def from_text(cls, cells: TextColumn, order: str | None, max_year: int) -> ParsedDates | None:
        """Parse ``cells``, or return None if none of the first 100 values is a date.

        Time zones are discarded, which keeps local times. ``max_year`` is the latest year that a two-digit year can
        mean.
        """
        if not match_pattern((values := cells.nullable_values)[:100], _DATE_PATTERN).any():
            return None
        if (timestamps := try_cast(values, pa.timestamp("us"))) is not None:
            return cls(timestamps, timestamps, np.zeros(len(timestamps), dtype=bool))
        day, hour, minute, second, meridiem = pc.extract_regex(values, _DATE_PATTERN).flatten()
        hours, minutes, seconds = (
            pc.if_else(pc.equal(part, ""), "0", part).cast(pa.float64()).fill_null(0).to_numpy()
            for part in (hour, minute, second)
        )
        hours = np.where(match_pattern(meridiem, "."), hours % 12 + 12 * match_pattern(meridiem, "[pP]"), hours)
        time_of_day = np.rint(((hours * 60 + minutes) * 60 + seconds) * 1e6).astype("timedelta64[us]")
        days = day.fill_null("").dictionary_encode()
        year_first_formats = ("%y %m %d",) if order == "year-first" else ()
        (day_first, short_day_first), (month_first, short_month_first) = (
            _parse_days(days.dictionary, year_first_formats + formats, max_year)
            for formats in _FORMATS_BY_ORDER.values()
        )
        if order != "month-first":  # dotted dates such as 01.02.2024 are day-first by convention
            month_first[match_pattern(days.dictionary, r"^[0-9]+\. ?[0-9]+\.") & ~np.isnat(day_first)] = _NAT
        indices = days.indices.to_numpy()
        return cls(
            day_first[indices] + time_of_day,
            month_first[indices] + time_of_day,
            (short_day_first | short_month_first)[indices],
        )

    @property
    def is_parsed(self) -> np.ndarray:
        """Mask of the values that parse in at least one order."""
        return ~(np.isnat(self.day_first) & np.isnat(self.month_first))

    @property
    def is_ambiguous(self) -> np.ndarray:
        """Mask of the values that parse in both orders, to different dates."""
        return (self.day_first != self.month_first) & ~np.isnat(self.day_first) & ~np.isnat(self.month_first)

    @property
    def required_orders(self) -> list[str]:
        """The orders for which some value parses in that order only."""
        fails_day_first = np.isnat(self.day_first)
        fails_month_first = np.isnat(self.month_first)
        masks_by_order = {
            "day-first": fails_month_first & ~fails_day_first,
            "month-first": fails_day_first & ~fails_month_first,
        }
        return [order for order, is_required in masks_by_order.items() if is_required.any()]

    def resolve_values(self, order: str | None) -> np.ndarray:
        """Return each value's timestamp in ``order``, or in the other order where that parse failed."""
        if order == "month-first":
            preferred, fallback = self.month_first, self.day_first
        else:
            preferred, fallback = self.day_first, self.month_first
        return np.where(np.isnat(preferred), fallback, preferred)


def _parse_days(values: pa.Array, formats: tuple[str, ...], max_year: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's day in the first matching format, and a mask of the values with a two-digit year."""
    text = pd.Series(values, dtype="str").str.lower().str.replace(r"(\d)(st|nd|rd|th)\b", r"\1", regex=True)
    month_names = f"({'|'.join(MONTHS)})(uary|ruary|ch|il|ember|e|y|ust|tember|t|ober)?"
    text = text.str.replace(month_names, r" \1 ", regex=True).str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    days = np.full(len(text), _NAT)
    has_short_year = np.zeros(len(text), dtype=bool)
    for date_format in (*_UNAMBIGUOUS_FORMATS, *formats):
        if (is_unparsed := np.isnat(days)).any():
            days[is_unparsed] = pd.to_datetime(text[is_unparsed], format=date_format, errors="coerce").to_numpy(
                TIMESTAMP_DTYPE
            )
            has_short_year |= is_unparsed & ~np.isnat(days) & ("%y" in date_format)
    # Shift two-digit years by whole centuries (1,200 months) into the 100 years that end with max_year.
    months = days[has_short_year].astype("datetime64[M]")
    centuries = (max_year - pd.DatetimeIndex(days[has_short_year]).year.to_numpy(np.int64)) // 100
    days[has_short_year] += (months + (1200 * centuries).astype("timedelta64[M]")).astype(TIMESTAMP_DTYPE) - months
    return days, has_short_year


def from_numbers(numbers: np.ndarray) -> np.ndarray | None:
    """Convert spreadsheet serial numbers (1954 to 2064) or YYYYMMDD integers to timestamps; otherwise return None."""
    present = numbers[~np.isnan(numbers)]
    if len(present) and present.min() >= 20_000 and present.max() <= 60_000:
        return pd.to_datetime(numbers, unit="D", origin="1899-12-30").round("s").to_numpy(TIMESTAMP_DTYPE)
    if len(present) and present.min() >= 19_000_101 and present.max() <= 21_001_231 and (present % 1 == 0).all():
        parts = {"year": numbers // 10_000, "month": numbers // 100 % 100, "day": numbers % 100}
        timestamps = pd.to_datetime(pd.DataFrame(parts), errors="coerce").to_numpy(TIMESTAMP_DTYPE)
        return timestamps if (~np.isnat(timestamps)).sum() == len(present) else None
    return None
