"""Conversions between the values of a URL query and the fields of a scenario. ``query_string`` assigns their keys."""

import base64
import json
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain
from polydomain.errors import InputError, require_choice
from polydomain.methods import MULTI_DOMAIN_METHODS
from polydomain_pages.scenario.data_config import USER_DATA_KEY, DataConfig
from polydomain_pages.scenario.scenario import (
    MAX_ATTRIBUTES,
    MAX_Z_ROWS,
    SANDBOX_LIMITS,
    USER_MODEL_NAME,
    Scenario,
)

_RECOMMENDED = "recommended"
"""The value of "verdict-on" for the recommended model. It is explicit, since its absence means ``FORMAT_1_DEFAULT``."""
_PACKED_PREFIX = "~"
OMITTED = _PACKED_PREFIX
"""Replaces a value that is too long. Decoding reports it, whereas a missing key would silently take its default."""
_MAX_UNPACKED_BYTES = 20_000_000


def pack_json(value: object) -> str:
    """Encode ``value`` as zlib-compressed JSON in unpadded URL-safe base64, after ``_PACKED_PREFIX``."""
    packed = zlib.compress(json.dumps(value, separators=(",", ":")).encode())
    return _PACKED_PREFIX + base64.urlsafe_b64encode(packed).decode().rstrip("=")


def unpack_json(text: str) -> Any:
    """Decode the output of ``pack_json``."""
    decompressor = zlib.decompressobj()
    unpacked = decompressor.decompress(
        base64.urlsafe_b64decode(text.removeprefix(_PACKED_PREFIX) + "=="), _MAX_UNPACKED_BYTES
    )
    if not decompressor.eof:
        raise InputError("it is cut short")
    return json.loads(unpacked)


def parse_names(text: str) -> tuple[str, ...]:
    """Parse a packed or comma-separated list, without duplicates."""
    if not text:
        return ()
    names = map(str, unpack_json(text)) if text.startswith(_PACKED_PREFIX) else text.split(",")
    return tuple(dict.fromkeys(names))


def format_names(names: Sequence[str]) -> str:
    """Join ``names`` with commas, or pack them if that would be ambiguous."""
    is_ambiguous = any(not name or "," in name or name.startswith(_PACKED_PREFIX) for name in names)
    return pack_json(names) if is_ambiguous else ",".join(names)


def check_range(value: Any, low: float, high: float) -> Any:
    """Return ``value``, or raise ``InputError`` if it is not in [low, high]."""
    if not low <= value <= high:
        raise InputError(f"it must be from {low} to {high}")
    return value


def check_choice(name: str, value: Any, choices: Any) -> Any:
    """Return ``value``, or raise ``InputError`` if it is not one of ``choices``."""
    require_choice(name, value, choices)
    return value


def pack_matrix(Z: Matrix) -> str:
    """Encode the row names, domains and values of ``Z``."""
    return pack_json([Z.rows, Z.domains, Z.values.tolist()])


def _unpack_matrix(text: str, columns: Sequence[Domain], kind: str, max_rows: int) -> Matrix:
    """Decode a matrix that must contain ``columns``. Only ``kind="domains"`` allows more; "classes" does not."""
    rows, domains, values = unpack_json(text)
    check_range(len(rows), 1, max_rows)
    Z = Matrix.of([str(row)[:80] for row in rows], list(map(tuple, domains)), values)
    extra_domains = set(Z.domains) - set(columns)
    is_well_formed = all(
        len(domain) == len(columns[0]) and all(isinstance(level, str) for level in domain) for domain in extra_domains
    )
    if not (set(columns) <= set(Z.domains) and is_well_formed) or (extra_domains and kind == "classes"):
        raise InputError(f"it was written for other {kind}")
    columns = list(dict.fromkeys((*columns, *Z.domains)))
    return Matrix.of(Z.rows, columns, Z(columns))


def write_z(scenario: Scenario) -> str:
    """Return the name of the recipe's encoding, or its packed matrix."""
    Z = scenario.recipe.descriptor
    if not isinstance(Z, Matrix):
        return Z or scenario.recipe.method_spec.encoding
    return pack_matrix(Z)


def read_z(scenario: Scenario, text: str) -> Scenario:
    """Set the recipe's descriptor from the output of ``write_z``."""
    if not text.startswith(_PACKED_PREFIX):
        name = text.replace(" ", "+")  # an unescaped plus arrives as a space
        return scenario.with_recipe(descriptor=None if name == scenario.recipe.method_spec.encoding else name)
    return scenario.with_recipe(descriptor=_unpack_matrix(text, scenario.data_config.task.grid, "domains", MAX_Z_ROWS))


def read_attributes(scenario: Scenario, text: str) -> Scenario:
    """Set the attribute matrix of the classes from a packed matrix."""
    return replace(scenario, attributes=_unpack_matrix(text, scenario.class_z.domains, "classes", MAX_ATTRIBUTES))


def read_unseen(scenario: Scenario, text: str) -> Scenario:
    """Set the unseen classes from the output of ``write_unseen``."""
    classes = [name for (name,) in scenario.class_z.domains]
    return replace(
        scenario, unseen_classes=tuple(check_choice("class", name, classes) for name in parse_names(text.strip(",")))
    )


def write_unseen(scenario: Scenario) -> str:
    """Encode an empty selection as a single comma, because an empty value may be dropped from a URL."""
    return "" if scenario.unseen_classes is None else ",".join(scenario.unseen_classes) or ","


def read_rank(scenario: Scenario, text: str) -> Scenario:
    """Set the recipe's rank from the output of ``write_rank``."""
    if text in ("auto", "full"):
        return scenario.with_recipe(rank=text)
    return scenario.with_recipe(rank=tuple(int(rank) for rank in text.split(",")) if "," in text else int(text))


def write_rank(scenario: Scenario) -> str:
    """Return the recipe's rank, with commas between several."""
    rank = scenario.recipe.rank
    return ",".join(map(str, rank)) if isinstance(rank, tuple) else str(rank)


def read_held_out(scenario: Scenario, text: str) -> Scenario:
    """Set the held-out domains from a packed list."""
    domains = unpack_json(text)
    grid = scenario.data_config.task.grid
    return replace(
        scenario,
        held_out=None if domains is None else tuple(check_choice("domain", tuple(levels), grid) for levels in domains),
    )


@dataclass(frozen=True)
class Codec:
    """The conversion between one query value and the scenario fields that it sets."""

    write: Callable[[Scenario], str]
    read: Callable[[Scenario, str], Scenario]


def make_data_config_codec(
    name: str, format_value: Callable[[Any], str] = str, parse_value: Callable[[str], Any] = str
) -> Codec:
    """Return the codec of the ``DataConfig`` field ``name``."""
    return Codec(
        lambda scenario: format_value(getattr(scenario.data_config, name)),
        lambda scenario, text: scenario.with_data_config(replace(scenario.data_config, **{name: parse_value(text)})),
    )


def make_scenario_codec(
    name: str, parse_value: Callable[[str], Any], format_value: Callable[[Any], str] = str
) -> Codec:
    """Return the codec of the ``Scenario`` field ``name``."""
    return Codec(
        lambda scenario: format_value(getattr(scenario, name)),
        lambda scenario, text: replace(scenario, **{name: parse_value(text)}),
    )


def make_recipe_codec(name: str, parse_value: Callable[[str], Any], format_value: Callable[[Any], str] = str) -> Codec:
    """Return the codec of the ``Recipe`` field ``name``."""
    return Codec(
        lambda scenario: format_value(getattr(scenario.recipe, name)),
        lambda scenario, text: scenario.with_recipe(**{name: parse_value(text)}),
    )


def make_sandbox_codec(name: str) -> Codec:
    """Return the codec of the ``Sandbox`` field ``name``, within ``SANDBOX_LIMITS``."""
    low, high = SANDBOX_LIMITS[name]
    return Codec(
        lambda scenario: str(getattr(scenario.sandbox, name)),
        lambda scenario, text: scenario.with_option("sandbox", name, check_range(type(low)(text), low, high)),
    )


def read_dataset_key(scenario: Scenario, text: str) -> Scenario:
    """Switch to the catalogue dataset ``text``, unless the scenario is on a user's table."""
    if text == USER_DATA_KEY and scenario.data_config.user_data is None:
        raise InputError(
            "an uploaded table never enters a link, and this browser does not have it. Upload it on “Your data”"
        )
    return scenario if scenario.data_config.user_data else scenario.with_data_config(DataConfig.from_catalogue(text))


def parse_model_name(text: str) -> str:
    """Parse the display name of a method or of a numbered pin. The recommended model is the empty string."""
    if text and not re.match(r"\d+\. ", text):
        method_names = (method.name for method in MULTI_DOMAIN_METHODS.values())
        require_choice("model", text, (_RECOMMENDED, USER_MODEL_NAME, *method_names))
    return "" if text == _RECOMMENDED else text


def format_model_name(name: str) -> str:
    """The inverse of ``parse_model_name``."""
    return name or _RECOMMENDED


def parse_train_fraction(text: str) -> float:
    """Parse a number in [0.01, 0.9]."""
    return float(check_range(float(text), 0.01, 0.9))


def parse_number_or_auto(text: str) -> float | str:
    """Parse a number, and return "auto" unchanged."""
    return text if text == "auto" else float(text)


def format_flag(flag: bool) -> str:
    """Return "yes" or "no" for ``flag``."""
    return "yes" if flag else "no"


def parse_flag(text: str) -> bool:
    """The inverse of ``format_flag``."""
    return bool(check_choice("value", text, ("yes", "no")) == "yes")


def make_option_codec(page: str, name: str, value_type: type = str) -> Codec:
    """Return the codec of the field ``name``, of type ``value_type``, in the options of ``page``."""
    converters: dict[type, Any] = {bool: (parse_flag, format_flag), tuple: (parse_names, format_names)}
    parse_value, format_value = converters.get(value_type, (value_type, str))
    return Codec(
        lambda scenario: format_value(getattr(getattr(scenario, page), name)),
        lambda scenario, text: scenario.with_option(page, name, parse_value(text)),
    )
