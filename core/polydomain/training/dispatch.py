"""Dispatch from a recipe to the function that fits it."""

from dataclasses import replace
from functools import partial

from polydomain.methods import Recipe
from polydomain.models.base import FittedModel
from polydomain.models.tensor import TensorModel
from polydomain.training.boosting import fit_boosting
from polydomain.training.fixed_effects import fit_fixed_effects
from polydomain.training.hybrid import fit_hybrid
from polydomain.training.mixed_model import fit_mixed_model
from polydomain.training.tensor import fit_tensor_model
from polydomain.training.training_set import TrainingSet
from polydomain.utils.locking import compute_once


def fit_model(training: TrainingSet, recipe: Recipe) -> FittedModel:
    """Fit the multi-domain method or reference model that ``recipe`` names."""
    training.check_memory(recipe)
    if recipe.method == "dummies":
        return fit_fixed_effects(training, recipe)
    if recipe.method == "boosting":
        return fit_boosting(training, recipe).model
    if recipe.method == "hybrid":
        return fit_hybrid(training, recipe, partial(_fit_generator, recipe=replace(recipe, method="learned")))
    return _fit_generator(training, recipe)


def _fit_generator(training: TrainingSet, recipe: Recipe) -> TensorModel:
    def fit_recipe() -> TensorModel:
        return fit_mixed_model(training, recipe) or fit_tensor_model(training, recipe)

    # Only the default recipe is kept, since a session can fit any number of edited ones.
    return compute_once(training.shared_fits, recipe, fit_recipe) if recipe == Recipe() else fit_recipe()
