"""Validated access to the arrays of a model file."""

import numpy as np

from polydomain.errors import InputError

Arrays = dict[str, np.ndarray]


def check_condition(condition: object, message: str) -> None:
    """Raise ``InputError`` with ``message`` unless ``condition`` is true."""
    if not condition:
        raise InputError(message)


def get_array(arrays: Arrays, name: str, *shape: int | None, dtype: type[np.integer] | None = None) -> np.ndarray:
    """Return ``arrays[name]`` after checking that it has ``shape``, in which None matches any length.

    It must have the integer ``dtype`` if that is given, and otherwise hold finite floats.
    """
    check_condition(name in arrays, f"array '{name}' is missing")
    array = arrays[name]
    has_shape = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    check_condition(has_shape, f"array '{name}' has shape {array.shape}, expected {str(shape).replace('None', 'any')}")
    check_condition(
        array.dtype == dtype if dtype else array.dtype.kind == "f",
        f"array '{name}' has dtype {array.dtype}, expected {dtype.__name__ if dtype else 'a floating-point dtype'}",
    )
    check_condition(np.isfinite(array).all(), f"array '{name}' is not finite")
    return array
