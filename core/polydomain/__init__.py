"""Multi-domain learning: each domain's model is generated from its descriptor, ``w = W z``."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from polydomain.adaptation.estimator import DomainAdaptationClassifier as DomainAdaptationClassifier
    from polydomain.descriptors.bases import Cyclic as Cyclic
    from polydomain.descriptors.bases import Linear as Linear
    from polydomain.descriptors.bases import Smooth as Smooth
    from polydomain.descriptors.matrix import Matrix as Matrix
    from polydomain.errors import InputError as InputError
    from polydomain.errors import InputWarning as InputWarning
    from polydomain.errors import UndeterminedWarning as UndeterminedWarning
    from polydomain.estimators import MultiDomainClassifier as MultiDomainClassifier
    from polydomain.estimators import MultiDomainRegressor as MultiDomainRegressor
    from polydomain.estimators import estimator_for as estimator_for
    from polydomain.evaluation.trial import Trial as Trial
    from polydomain.methods import METHODS as METHODS
    from polydomain.methods import Recipe as Recipe
    from polydomain.multiview.estimator import TwoViewModel as TwoViewModel
    from polydomain.persistence.model_file import load_model as load_model
    from polydomain.persistence.model_file import save_model as save_model
    from polydomain.registry import REGISTRY as REGISTRY

_EXPORTS_BY_MODULE = {
    "adaptation.estimator": ("DomainAdaptationClassifier",),
    "descriptors.bases": ("Cyclic", "Linear", "Smooth"),
    "descriptors.matrix": ("Matrix",),
    "errors": ("InputError", "InputWarning", "UndeterminedWarning"),
    "estimators": ("MultiDomainClassifier", "MultiDomainRegressor", "estimator_for"),
    "evaluation.trial": ("Trial",),
    "methods": ("METHODS", "Recipe"),
    "multiview.estimator": ("TwoViewModel",),
    "persistence.model_file": ("load_model", "save_model"),
    "registry": ("REGISTRY",),
}
__all__ = sorted(name for names in _EXPORTS_BY_MODULE.values() for name in names)


def __getattr__(name: str) -> Any:
    # Import lazily, so that reading the method registry does not import torch.
    for module_name, names in _EXPORTS_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"polydomain.{module_name}"), name)
    raise AttributeError(f"module 'polydomain' has no attribute {name!r}")
