"""Parse numbers in common formats: 1,234.5 and 1.234,5, (12), 5%, $3 and 7 kg."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from polydomain.parsing.text_column import TextColumn, match_pattern, to_mask, try_cast

_NUMBER_PATTERN = (
    r"^(?P<before>[(+-]?) ?(?P<currency>[A-Z]{0,2}\p{Sc}|(?:USD|EUR|GBP|CHF) |) ?(?P<sign>[(+-]?)"
    r"(?P<digits>[0-9.,' ]*[0-9]\.?)(?P<exponent>[eE][+-]?[0-9]{1,3}|)(?P<after>[)-]?)"
    r"(?P<unit> ?(?:%|\p{Sc}|°[CF]?|[kmc]?[gm]\b)| [^0-9 ]{1,12}|)$"
)
_DIGIT_PATTERNS = {
    "point": r"^([0-9]*|[1-9][0-9]{0,2}([, '][0-9]{2,3})*[, '][0-9]{3})(\.[0-9]*)?$",
    "comma": r"^([0-9]*|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]+)?$",
}
_AMBIGUOUS_PATTERN = r"^[+-]?[1-9][0-9]{0,2}\.[0-9]{3}$"
"""A number such as 1.234, whose separator may be a decimal or a thousands separator."""
CODE_PATTERN = r"^(0[0-9]+|[0-9]{16,})$"
"""Digit strings that are identifiers: those with a leading zero, or more digits than a float holds exactly."""


@dataclass(frozen=True)
class ParsedNumbers:
    """The decimal-point and decimal-comma parses of a ``TextColumn``, one entry per value; NaN where one fails."""

    point: np.ndarray
    comma: np.ndarray
    units: tuple[str, ...] = ()
    """The distinct units. If there are several, the values that carry one are NaN."""
    has_unit: np.ndarray | np.bool_ = np.False_
    """Mask of the values that have a unit."""

    @classmethod
    def from_text(cls, cells: TextColumn, parse_both: bool = False, allow_codes: bool = False) -> ParsedNumbers | None:
        """Parse ``cells``, or return None if they hold codes or no numbers.

        ``parse_both`` parses every value with both separators, even if an early value implies the column's separator.
        ``allow_codes`` reads 007 as 7, for a column that is known to be numeric.
        """
        values = cells.nullable_values
        # Fast path: most columns hold unformatted numbers, which Arrow casts without a regular expression.
        has_commas = match_pattern(values[:1000], ",").any()
        # With decimal commas, "x" makes any value with a point fail the cast.
        normalised = pc.replace_substring(pc.replace_substring(values, ".", "x"), ",", ".") if has_commas else values
        if (numbers := try_cast(normalised, pa.float64())) is None:
            return cls._parse_formatted_numbers(values, allow_codes)
        is_integer = numbers == np.rint(numbers)
        if not allow_codes and (is_integer | np.isnan(numbers)).all() and match_pattern(values, CODE_PATTERN).any():
            return None
        alternative = np.where(is_integer, numbers, np.nan)
        # One value without exactly three decimals implies the separator, and is nearly always among the first 100.
        if (
            parse_both
            or (match_pattern(normalised[:100], _AMBIGUOUS_PATTERN) | ~match_pattern(normalised[:100], r"\.")).all()
        ):
            ungrouped = np.where(to_mask(pc.match_substring(normalised, ".")), np.nan, numbers)
            alternative = np.where(match_pattern(normalised, _AMBIGUOUS_PATTERN), np.rint(numbers * 1000), ungrouped)
        return cls(alternative, numbers) if has_commas else cls(numbers, alternative)

    @classmethod
    def _parse_formatted_numbers(cls, values: pa.Array, allow_codes: bool) -> ParsedNumbers | None:
        """Parse numbers with thousands separators, currencies, units or accounting signs."""
        if not match_pattern(values[:1000], r"^[^\pL]*(\p{Lu}{1,3}[ \p{Sc}]+)?\pN").any():
            return None
        normalised = pc.utf8_normalize(values, "NFKC")
        for typographic, replacement in (("[−–]", "-"), ("’", "'")):
            normalised = pc.replace_substring_regex(normalised, typographic, replacement)
        extracted = pc.extract_regex(normalised, _NUMBER_PATTERN)
        groups = dict(zip((field.name for field in extracted.type), extracted.flatten(), strict=True))
        if (
            not allow_codes
            and match_pattern(values, CODE_PATTERN).any()
            and not match_pattern(groups["digits"], "[.,]").any()
        ):
            return None
        units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(groups["currency"], groups["unit"], ""))
        distinct_units = [unit for unit in units.unique().to_pylist() if unit]
        is_valid = to_mask(pc.equal(units, "")) if len(distinct_units) > 1 else to_mask(extracted.is_valid())
        signs = pc.binary_join_element_wise(groups["before"], groups["sign"], groups["after"], "")
        is_valid &= match_pattern(signs, r"^(|\+|-|\(\))$")
        # Shifting the exponent, unlike dividing by 100, reproduces the spreadsheet's float exactly.
        exponent = pc.if_else(pc.equal(units, "%"), "e-2", groups["exponent"])
        numbers = {}
        for separator, thousands_pattern in (("point", "[, ']"), ("comma", "[. ']")):
            digits = pc.if_else(
                is_valid & match_pattern(groups["digits"], _DIGIT_PATTERNS[separator]), groups["digits"], None
            )
            digits = pc.replace_substring(pc.replace_substring_regex(digits, thousands_pattern, ""), ",", ".")
            magnitudes = (
                pc.binary_join_element_wise(digits, exponent, "").cast(pa.float64()).to_numpy(zero_copy_only=False)
            )
            numbers[separator] = np.where(match_pattern(signs, r"[(-]"), -magnitudes, magnitudes)
        return cls(numbers["point"], numbers["comma"], tuple(distinct_units), match_pattern(units, "."))

    def apply_multiplier(self, multiplier: float) -> ParsedNumbers:
        """Return a copy without units, in which the values that had one are scaled by ``multiplier``, as in 1.5m."""
        point, comma = (
            np.where(self.has_unit, np.round(numbers * multiplier, 3), numbers) for numbers in (self.point, self.comma)
        )
        return replace(self, point=point, comma=comma, units=())

    @property
    def unit(self) -> str:
        """The column's only unit, or "" if it has none or several."""
        return self.units[0] if len(self.units) == 1 else ""

    @property
    def is_parsed(self) -> np.ndarray:
        """Mask of the values that parse with at least one decimal separator."""
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    @property
    def is_ambiguous(self) -> np.ndarray:
        """Mask of the values that parse with both decimal separators, to different numbers."""
        return (self.point != self.comma) & ~np.isnan(self.point) & ~np.isnan(self.comma)

    @property
    def decimal_separator(self) -> str | None:
        """The separator that parses more values, "point" or "comma"; None for a tie."""
        point_margin = int(np.isnan(self.comma).sum() - np.isnan(self.point).sum())
        if point_margin == 0:
            return None
        return "point" if point_margin > 0 else "comma"

    def resolve_values(self, separator: str | None) -> np.ndarray:
        """Return each value's number with ``separator``, or with the other separator where that parse failed."""
        preferred, fallback = (self.comma, self.point) if separator == "comma" else (self.point, self.comma)
        return np.where(np.isnan(preferred), fallback, preferred) + 0.0  # adding 0.0 turns -0.0 into 0.0
