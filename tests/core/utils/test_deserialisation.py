"""Stored dataclasses are read and written by key, with strict types."""

import datetime
import math
import re
from dataclasses import dataclass
from typing import Annotated

import pytest

from polydomain.errors import InputError
from polydomain.utils.deserialisation import Key, deserialise_value, from_json, serialise_value


@dataclass(frozen=True)
class Column:
    column_name: Annotated[str | int, Key("name")]
    bin_edges: Annotated[tuple[float, ...], Key("points")] = ()
    bin_count: Annotated[int | None, Key("bins")] = None

    def __post_init__(self):
        if self.bin_count == 0:
            raise InputError("bins must be positive.")


@dataclass(frozen=True)
class Document:
    input_columns: Annotated[tuple[Column, ...], Key("columns")]


def test_keys_are_independent_of_field_names():
    data = {"columns": [{"name": 1, "points": [2, 2.5], "bins": None}]}
    document = deserialise_value(Document, data)
    assert repr(document) == repr(Document((Column(1, (2.0, 2.5)),)))
    assert serialise_value(document) == data


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({}, "'columns[0].name' is missing"),
        ({"nmae": "x"}, "'columns[0].nmae' is not known"),
        ({"name": True}, "'columns[0].name' cannot be True"),
        ({"name": datetime.date(2024, 1, 31)}, "'columns[0].name' cannot be datetime.date(2024, 1, 31)"),
        ({"name": "x", "bins": "4"}, "'columns[0].bins' cannot be '4'"),
        ({"name": "x", "bins": 4.0}, "'columns[0].bins' cannot be 4.0"),
        ({"name": "x", "points": "12"}, "'columns[0].points' cannot be '12'"),
        ({"name": "x", "points": [1, True]}, "'columns[0].points[1]' cannot be True"),
        ({"name": "x", "points": [math.nan]}, "'columns[0].points[0]' cannot be nan"),
        ({"name": "x", "points": [10**400]}, "'columns[0].points[0]' cannot be 1000"),
        (["x"], "'columns[0]' cannot be ['x']"),
    ],
)
def test_schema_error_names_location_and_value(column, message):
    with pytest.raises(InputError, match=re.escape(f"Cannot read the document: {message}")):
        from_json(Document, {"columns": [column]}, "the document")


def test_post_init_error_propagates_unchanged():
    with pytest.raises(InputError, match=r"^bins must be positive\.$"):
        from_json(Column, {"name": "x", "bins": 0}, "the column")
