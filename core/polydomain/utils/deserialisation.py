"""Dataclasses to and from the JSON and TOML values in users' files.

Every stored field is annotated as ``Annotated[type, Key("name")]``, so renaming the field does not change the file
format. The classes stay plain dataclasses: pydantic runs only in ``deserialise_value``, not in their constructors.
"""

from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic_core import SchemaValidator

from polydomain.errors import InputError

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False)
_KEY_ERRORS = {"missing": "is missing", "unexpected_keyword_argument": "is not known", "invalid_key": "is not known"}


class SchemaError(InputError):
    """A value has an unknown key, lacks a required key or has the wrong type."""


def Key(name: str) -> Any:
    """Return the annotation that stores a field under the key ``name``. A released key must never change."""
    return Field(alias=name)


def from_json[T](kind: type[T], data: object, document_name: str) -> T:
    """Return ``deserialise_value(kind, data)``, with ``document_name`` in a schema error."""
    try:
        return deserialise_value(kind, data)
    except SchemaError as error:
        raise InputError(f"Cannot read {document_name}: {error}.") from error


def deserialise_value[T](kind: type[T], data: object, root_name: str = "the value") -> T:
    """Validate ``data`` as ``kind``. Lists become tuples, dicts dataclasses and ints floats; nothing else is coerced.

    A mismatch raises ``SchemaError``, which calls the top level ``root_name``. An ``InputError`` from a
    ``__post_init__`` propagates unchanged.
    """
    try:
        return _build_validator(kind).validate_python([data])[0]  # type: ignore[arg-type]
    except ValidationError as error:
        raise _convert_error(error, data, root_name) from error


def serialise_value(value: Any) -> Any:
    """Return ``value`` with dataclasses as dicts by key and tuples as lists. Scalars keep their exact type."""
    kind: Any = type(value)
    if is_dataclass(value):
        return {key: serialise_value(getattr(value, name)) for name, key in _get_keys(kind).items()}
    if isinstance(value, dict):
        return {key: serialise_value(item) for key, item in value.items()}
    return list(map(serialise_value, value)) if isinstance(value, list | tuple) else value


@cache
def _get_keys(kind: Any) -> dict[str, str]:
    """Return the key of each field of the dataclass ``kind``, by field name."""
    annotations = get_type_hints(kind, include_extras=True)
    return {field.name: annotations[field.name].__metadata__[0].alias for field in fields(kind)}


@cache
def _build_validator(kind: Any) -> SchemaValidator:
    # TypeAdapter rejects a config for a top-level dataclass, but nested dataclasses inherit it.
    return SchemaValidator(_make_scalars_strict(TypeAdapter(list[kind], config=_CONFIG).core_schema))


def _make_scalars_strict(schema: Any) -> Any:
    """Return a copy of the core schema ``schema`` that coerces containers but no scalars.

    Global strict mode builds tuples and dataclasses only from JSON text, and pydantic's JSON parser rejects the lone
    surrogates that a class name taken from a file name can contain.
    """
    if isinstance(schema, list):
        return list(map(_make_scalars_strict, schema))
    if not isinstance(schema, dict):
        return schema
    is_scalar = schema.get("type") in ("str", "int", "float", "bool")
    return {key: _make_scalars_strict(item) for key, item in schema.items()} | ({"strict": True} if is_scalar else {})


def _convert_error(error: ValidationError, data: Any, root_name: str) -> InputError:
    """Return one of the errors in ``error``, with its location and value in ``data``."""
    # A misspelt key also makes a required key missing; the unknown key is the more useful report.
    details = min(error.errors(), key=lambda details: details["type"] != "unexpected_keyword_argument")
    if isinstance(cause := details.get("ctx", {}).get("error"), InputError):
        return cause
    path, value = "", data
    for part in details["loc"][1:]:
        if isinstance(value, list | tuple) and isinstance(part, int):
            path = f"{path}[{part}]"
            value = value[part]
        elif isinstance(value, dict) and (part in value or details["type"] in _KEY_ERRORS):
            path = f"{path}.{part}" if path else str(part)
            value = value.get(part)
        else:
            break  # the remaining part names a member of a union
    location = repr(path) if path else root_name
    return SchemaError(f"{location} {_KEY_ERRORS.get(details['type']) or f'cannot be {value!r:.40}'}")
