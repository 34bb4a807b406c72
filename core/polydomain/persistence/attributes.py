"""The part of a stage that holds the attributes of the domains."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Annotated

from polydomain.descriptors.attributes import AttributeEncoder, AttributeTable
from polydomain.domains import Domain
from polydomain.persistence.arrays import check_condition
from polydomain.utils.deserialisation import Key


@dataclass(frozen=True)
class AttributesRecord:
    """An ``AttributeEncoder``. Its statistics follow from these fields, so it needs no arrays."""

    table: Annotated[AttributeTable, Key("table")]
    training_keys: Annotated[tuple[Domain, ...], Key("training_keys")]

    @classmethod
    def from_encoder(cls, encoder: AttributeEncoder) -> AttributesRecord:
        """Return the record of ``encoder``."""
        return cls(encoder.table, encoder.training_keys)

    def to_encoder(self, factors: tuple[Hashable, ...]) -> AttributeEncoder:
        """Return the encoder for a stage with ``factors``."""
        check_condition(set(self.table.factors) <= set(factors), "the attributes are keyed by an unknown factor")
        return AttributeEncoder(self.table, factors, self.training_keys)
