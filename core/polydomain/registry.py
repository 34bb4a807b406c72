"""The specifications of all multi-domain, adaptation and two-view methods, by key."""

from polydomain.adaptation.methods import ADAPTATION
from polydomain.methods import MULTI_DOMAIN_METHODS, MethodSpec
from polydomain.multiview.methods import MULTIVIEW

REGISTRY: dict[str, MethodSpec] = {**ADAPTATION, **MULTIVIEW, **MULTI_DOMAIN_METHODS}
"""``feda`` is both an adaptation method and a multi-domain method; the multi-domain specification is used."""
