"""Format numbers for display. Every sentence, table and chart label uses these, so none has an ``e+06`` exponent."""

import math

_MIN_POSITIONAL = 1e-6
_MAX_POSITIONAL = 1e15
MAX_PERCENT_FRACTION = 10
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def count_decimals(value: float, digits: int) -> int:
    """Return the number of decimals that shows ``digits`` significant digits of ``value``; 0 if it has none."""
    if not value or not math.isfinite(value):
        return 0
    return max(digits - 1 - math.floor(math.log10(abs(value))), 0)


def format_number(value: float, digits: int = 3, decimals: int | None = None) -> str:
    """Format ``value`` with thousands separators and at least ``digits`` significant digits, without trailing zeros.

    ``decimals`` fixes the number of decimals instead. Extreme magnitudes are written as in "1.6 × 10⁻⁹".
    """
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if abs(value) >= _MAX_POSITIONAL or (decimals is None and 0 < abs(value) < _MIN_POSITIONAL):
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{float(mantissa):g} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"
    if decimals is not None:
        return f"{value:z,.{decimals}f}"
    text = f"{value:z,.{count_decimals(value, digits)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def format_cell_number(value: float) -> str:
    """Format a value of a user's file. It has no separators, since it may be a year or be searched for."""
    return format_number(value, digits=7).replace(",", "")


def format_percent(fraction: float, decimals: int = 0, signed: bool = False) -> str:
    """Format ``fraction`` as a percentage. Beyond 1,000% the digits are uninformative, so only the bound is given."""
    if abs(fraction) > MAX_PERCENT_FRACTION:
        bound = math.copysign(MAX_PERCENT_FRACTION, fraction)
        return f"{'over' if fraction > 0 else 'below'} {format_percent(bound, signed=signed)}"
    return "n/a" if math.isnan(fraction) else f"{fraction:{'+' if signed else ''}z,.{decimals}%}"
