"""The scikit-learn estimators for multi-domain regression and classification."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from polydomain.base import check_no_missing_targets, emit_warnings, to_pandas, validate_class_labels
from polydomain.descriptors.attributes import AttributeTable
from polydomain.descriptors.bases import Basis
from polydomain.descriptors.matrix import Matrix
from polydomain.domains import Domain, label, to_level
from polydomain.errors import InputError, UndeterminedWarning, format_list, format_rows, require_choice
from polydomain.families import FAMILIES, LOG, POISSON, SQUARED, Family
from polydomain.methods import Rank, Recipe
from polydomain.models.base import FittedModel
from polydomain.models.tensor import TensorModel
from polydomain.posterior_methods import PosteriorEstimator
from polydomain.preprocessing.attribute_tables import (
    extend_attribute_encoder,
    match_attribute_table,
    parse_attribute_frame,
)
from polydomain.preprocessing.input_schema import InputSchema
from polydomain.scoring import ScoredRows, find_zero_shot_domains, score_rows
from polydomain.tasks import Task
from polydomain.training.curve_selection import prepare_training_set
from polydomain.training.dispatch import fit_model
from polydomain.training.tensor import fit_tensor_model
from polydomain.training.training_set import TrainingSet
from polydomain.utils.row_weights import validate_weights


class _MultiDomainEstimator(PosteriorEstimator):
    """Linear models generated from a descriptor of each row's domain, ``w = W z``.

    Parameters
    ----------
    factors : list of column names or indices, optional
        The columns of X whose combinations are the domains. All other columns are features:
        numeric or text, with missing values allowed. Without factors there is one domain.
    method : str
        A key of ``polydomain.METHODS``, the reference method "dummies" or "boosting", or "hybrid", which blends
        "learned" with "boosting". The weights and fitted attributes of "hybrid" are those of its linear part.
    descriptor : str or DataFrame, optional
        The method's own Z by default; else "constant", "one-hot", "one-hot+constant", "distributed",
        "distributed+constant", "distributed+one-hot+constant", or a B x M table whose columns are named by
        level, tuple of levels or label.
    attributes : DataFrame, optional
        A row per level of one or more factors, in columns named like them. Each other column, such as a store's
        floor area, adds rows to a distributed Z, so that levels without training rows get a model of their own.
    penalty : float or "auto"
        The coefficient of the method's penalty, which is added to the mean per-domain loss, or to the mean loss where
        rows are weighted equally.
    rank : int, tuple of int, "full" or "auto"
        K; (K_D, K_C, K_B) for Tucker; (K_D, K_B) for TT. One number sets them all.
    sharing : float or "auto"
        For RMTL: from 0, which is SDL, to 1, which is Aggregation.
    curves : "auto" or bool
        Whether numeric features get a spline where the training rows support one. False gives straight lines, and so
        does "auto" with ``hidden`` or ``plain``.
    hidden : tuple of int
        The widths of ReLU layers, shared by all domains, between the features and the generated weights.
    plain : bool
        Use the paper's training procedure: random initialisation, Adam and no penalty.
    loss : str
        "squared" or "poisson" in regression; "log", "hinge" or "squared" in classification.
        "auto" is squared or log, and Poisson with ``exposure``.
    exposure : column name or index, optional
        The column of X to which a count is proportional, such as a duration or a population. It is not a feature:
        the model fits the rate, and predicts the rate times the exposure.
    bases : dict, optional
        ``Linear()``, ``Cyclic(period)`` or ``Smooth()`` for numeric factors of a distributed descriptor.
    scaling : "each" or "common"
        Standardise each numeric feature, or divide all by one number, which suits pixels.
    components : int, optional
        Use only this many principal components of the training features.
    zero_shot : "auto" or bool
        Where sharing is learned by cross-validation, as on wide tables, whether to hold out whole domains. "auto" does
        that for a second model, which predicts the combinations of levels that had no rows.
    rank_grid : tuple of tuples of int, optional
        The candidates for each rank that is "auto".
    folds : int
        The number of cross-validation folds for the hyperparameters that are "auto".
    random_state : int, RandomState or None
        The seed of the cross-validation folds.

    Attributes
    ----------
    domains_ : list of str
        The labels of the training domains.
    descriptor_ : DataFrame of shape (B, M)
        Z over the training domains.
    penalty_, rank_, sharing_
        The selected hyperparameters. ``rank_`` and ``sharing_`` are None where the method has none.
    scales_, intercept_scales_ : dict
        Where sharing is learned, the scale of each group of Z's rows: "shared", each factor, and "own".
    zero_shot_model_ : TensorModel or None
        The second model that ``zero_shot`` describes.
    components_ : dict of arrays
        The factors of W over standardised features.
    derivation_ : dict or None
        For a model that was fitted to a file: how its input columns are derived from the file's columns.
    extra_ : JSON
        Only after ``load_model``: the ``extra`` argument of ``save_model``.
    """

    _default_family: Family
    zero_shot_model_: TensorModel | None

    def __init__(
        self,
        factors: Sequence[Hashable] | None = None,
        method: str = "learned",
        *,
        descriptor: str | pd.DataFrame | Matrix | None = None,
        attributes: pd.DataFrame | AttributeTable | None = None,
        penalty: Any = "auto",
        rank: Rank = "auto",
        sharing: Any = "auto",
        curves: bool | str = "auto",
        hidden: tuple[int, ...] = (),
        plain: bool = False,
        loss: str = "auto",
        exposure: Hashable | None = None,
        bases: Mapping[Hashable, Basis] | None = None,
        scaling: str = "each",
        components: int | None = None,
        zero_shot: bool | str = "auto",
        rank_grid: tuple[tuple[int, ...], ...] | None = None,
        folds: int = 5,
        random_state: Any = 0,
    ) -> None:
        self.factors = factors
        self.method = method
        self.descriptor = descriptor
        self.attributes = attributes
        self.penalty = penalty
        self.rank = rank
        self.sharing = sharing
        self.curves = curves
        self.hidden = hidden
        self.plain = plain
        self.loss = loss
        self.exposure = exposure
        self.bases = bases
        self.scaling = scaling
        self.components = components
        self.zero_shot = zero_shot
        self.rank_grid = rank_grid
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None, *, sample_weight: Any = None) -> Self:
        """Fit the model to ``X``, which includes the factor columns, and ``y``.

        The cross-validation folds keep rows with the same ``groups`` value together, or are contiguous in ``times``.
        ``sample_weight`` multiplies each row's loss. Only the ratios matter, and a row with weight 0 is ignored.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        require_choice("scaling", self.scaling, ("each", "common"))
        require_choice("zero_shot", self.zero_shot, ("auto", True, False))
        require_choice("curves", self.curves, ("auto", True, False))
        for name, value, min_value in (("folds", self.folds, 2), ("components", self.components, 1)):
            if not (isinstance(value, Integral) and int(value) >= min_value) and (name, value) != ("components", None):
                raise InputError(f"{name} must be an integer >= {min_value}, got {value!r}.")
        factors = [self.factors] if isinstance(self.factors, str | Integral) else self.factors
        factors = [] if factors is None else list(factors)
        frame = self._read_training_frame(X, factors)
        target = self._validate_target(y)
        groups, times = (None if column is None else pd.Series(column).to_numpy() for column in (groups, times))
        check_consistent_length(frame, target, groups, times)
        if times is not None and pd.isna(times).any():
            raise InputError(f"times is missing in {format_rows(pd.isna(times))}. Drop those rows.")
        task = Task(
            frame,
            target,
            factors=tuple(map(self._resolve_column, factors)),
            classify=isinstance(self, ClassifierMixin),
            loss=self._get_family().key if self.loss == "auto" else self.loss,
            bases={self._resolve_column(factor): basis for factor, basis in (self.bases or {}).items()},
            common_scale=self.scaling == "common",
            components=self.components,
            groups=groups,
            times=times,
            folds=self.folds,
            weights=None if sample_weight is None else validate_weights(sample_weight, "sample_weight", len(frame)),
            exposure=self._resolve_column(self.exposure),
            curves=not (self.hidden or self.plain) if self.curves == "auto" else bool(self.curves),
        )
        notes: list[str] = []
        if self.attributes is not None:
            table = _parse_attributes(self.attributes, task.factors, notes)
            task = replace(task, attributes=match_attribute_table(table, task.factors, task.domains[1], notes))
        self._fit_prepared(prepare_training_set(task, self._resolve_seed()))
        if task.attributes and not self.model_.attributes:
            notes.append(f"attributes is not used: it needs a distributed descriptor, and '{self.method}' has another.")
        emit_warnings(notes)
        return self

    def add_attributes(self, attributes: pd.DataFrame | AttributeTable) -> Self:
        """Describe further new domains to a fitted model, without fitting. Training domains keep their attributes."""
        emit_warnings(self.extend_attributes(attributes))
        return self

    def extend_attributes(self, attributes: pd.DataFrame | AttributeTable) -> list[str]:
        """Do what ``add_attributes`` does, and return the messages that it would warn with."""
        check_is_fitted(self)
        if not (encoder := self.model_.attributes):
            raise InputError("The model was fitted without attributes. Fit it again with those of its domains.")
        notes: list[str] = []
        encoder = extend_attribute_encoder(encoder, _parse_attributes(attributes, encoder.table.factors, notes), notes)
        self.model_ = self.model_.with_attributes(encoder)
        self.zero_shot_model_ = self.zero_shot_model_ and self.zero_shot_model_.with_attributes(encoder)
        return notes

    def _get_family(self) -> Family:
        """Return the family of ``loss``. Tags must not raise, so an invalid value is left for ``fit`` to report."""
        if self.loss != "auto":
            return FAMILIES.get(str(self.loss), SQUARED)
        return POISSON if self.exposure is not None and isinstance(self, RegressorMixin) else self._default_family

    def _fit_prepared(self, training: TrainingSet, model: FittedModel | None = None) -> Self:
        """Fit to the encoded rows in ``training``. If ``model`` is given, it replaces the main fit."""
        descriptor: Any = self.descriptor
        if isinstance(descriptor, pd.DataFrame):
            descriptor = Matrix.from_frame(descriptor, training.domains)
        elif not isinstance(descriptor, str | Matrix | None):
            raise InputError(
                "descriptor must be the name of an encoding or a DataFrame with a column per domain, "
                f"got {type(descriptor).__name__}."
            )
        rank, hidden = (tuple(value) if isinstance(value, list) else value for value in (self.rank, self.hidden))
        options: dict[str, Any] = {"rank": rank, "hidden": hidden, "rank_grid": self.rank_grid, "plain": self.plain}
        recipe = Recipe(self.method, descriptor, self.penalty, sharing=self.sharing, **options)
        recipe = replace(recipe, zero_shot=self.zero_shot is True)
        model = model or fit_model(training, recipe)
        generator = model.tensor_model
        has_validated_scales = generator and generator.row_groups and generator.posterior is None
        needs_zero_shot_model = (
            self.zero_shot == "auto" and has_validated_scales and _has_unseen_domains(training.task, descriptor)
        )
        zero_shot_model = (
            fit_tensor_model(training, replace(recipe, method="learned", zero_shot=True))
            if needs_zero_shot_model
            else None
        )
        return self._set_fitted_models(model, zero_shot_model)

    def _set_fitted_models(self, model: FittedModel, zero_shot_model: TensorModel | None) -> Self:
        self._set_model(model)
        self.zero_shot_model_ = zero_shot_model
        return self.set_derivation(None)

    def _set_model(self, model: FittedModel) -> None:
        self.model_ = model
        self.domains_ = [label(domain) for domain in model.domains]
        if model.tensor_model:
            self._set_generator_attributes(model.tensor_model)

    def _set_generator_attributes(self, model: TensorModel) -> None:
        hyperparameters = model.settings
        ranks = hyperparameters.ranks
        self.penalty_ = hyperparameters.penalty
        self.sharing_ = hyperparameters.sharing
        self.rank_ = ranks[0] if len(ranks) == 1 else ranks or None
        self.scales_ = hyperparameters.scales
        self.intercept_scales_ = hyperparameters.intercept_scales
        self.components_ = model.components
        rows = list(model.descriptor.rows)
        self.descriptor_ = pd.DataFrame(model.descriptor(model.domains), rows, self.domains_)

    def set_derivation(self, derivation: dict[str, Any] | None) -> Self:
        """Make a fitted model accept the raw table that ``derivation``, the JSON in a model file, describes."""
        self._schema = InputSchema.from_json(derivation)
        self.derivation_ = derivation
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict each row with its domain's model. An unseen combination of levels is predicted zero-shot."""
        return self._score_with_warnings(X).predictions

    def score_rows(self, X: Any, derive: bool = True, level: float | None = None) -> ScoredRows:
        """Return the predictions with the messages that ``predict`` would warn with.

        With ``derive=False``, X must hold the model's own columns, and a smooth factor is not rounded to its steps.
        With ``level``, the result includes the intervals of ``predict_interval``.
        """
        check_is_fitted(self)
        schema = self._schema if derive else InputSchema()
        return score_rows(self.model_, self.zero_shot_model_, schema, self._validate_frame(X, reset=False), level)

    def weights(self, domain: Any = None, *, z: Any = None) -> pd.DataFrame:
        """Return the linear model generated for ``domain`` or for the descriptor ``z``, in the units of X and y.

        Give ``domain`` as a level, a tuple of levels or a mapping from factor to level; or give ``z``
        as B numbers or as a mapping from Z's row names, where omitted rows are zero. The result has a
        row per encoded feature, then "intercept", and a column per output.
        """
        check_is_fitted(self)
        model = self.model_.tensor_model
        if model is None:
            raise InputError(f"The reference method '{self.method}' generates no weights.")
        domains = None
        if z is None:
            domains = [self._parse_domain(domain)]
            emit_warnings([model.get_prediction_warning(domains)], UndeterminedWarning)
            if self.zero_shot_model_ and find_zero_shot_domains(model, domains)[0]:
                model = self.zero_shot_model_
            column = model.descriptor(domains)
        else:
            rows = model.descriptor.rows
            if isinstance(z, Mapping | pd.Series):
                for name in dict(z):
                    require_choice("row of Z", name, rows)
                z = [z.get(name, 0) for name in rows]
            column = Matrix.of(rows, [("z",)], z).values
        weights = model.generate_unscaled_weights(column, domains)[0].T
        classes = getattr(self, "classes_", None)
        outputs = None if classes is None else classes[-weights.shape[1] :]
        return pd.DataFrame(weights, [*model.features.names, "intercept"], outputs)

    def _validate_target(self, y: Any) -> np.ndarray:
        raise NotImplementedError

    def _parse_domain(self, levels: Any) -> Domain:
        factors = self.model_.factors
        if isinstance(levels, Mapping | pd.Series):
            levels = [levels[factor] for factor in factors if factor in levels]
        elif not isinstance(levels, tuple | list):
            levels = [] if levels is None else [levels]
        if len(levels) != len(factors):
            raise InputError(f"domain must have one level for each factor ({format_list(factors)}), got {levels!r}.")
        return tuple(map(to_level, levels))

    def _score_with_warnings(self, X: Any, level: float | None = None) -> ScoredRows:
        scored = self.score_rows(X, level=level)
        emit_warnings(scored.notes)
        emit_warnings([scored.undetermined_warning], UndeterminedWarning)
        return scored


def _parse_attributes(attributes: Any, factors: Sequence[Hashable], notes: list[str]) -> AttributeTable:
    if isinstance(attributes, AttributeTable):
        return attributes
    if not isinstance(frame := to_pandas(attributes), pd.DataFrame):
        raise InputError(f"attributes must be a DataFrame with a row per level, got {type(attributes).__name__}.")
    return parse_attribute_frame(frame, factors, notes)


def _has_unseen_domains(task: Task, descriptor: object) -> bool:
    """Return whether ``descriptor`` can encode a domain that has no rows in ``task``."""
    training_domain_count = len(task.domains[1])
    if isinstance(descriptor, Matrix):
        return len(descriptor.domains) > training_domain_count
    return bool(task.bases) or math.prod(map(len, task.levels)) > training_domain_count


class MultiDomainRegressor(RegressorMixin, _MultiDomainEstimator):
    __doc__ = _MultiDomainEstimator.__doc__
    _default_family = SQUARED

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = not self._get_family().requires_counts
        tags.target_tags.positive_only = self._get_family().requires_counts
        return tags

    def _validate_target(self, y: Any) -> np.ndarray:
        check_no_missing_targets(np.asarray(y))
        if self._get_family().requires_counts and np.asarray(y).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        return check_array(y, dtype=float, ensure_2d=False, input_name="y")


class MultiDomainClassifier(ClassifierMixin, _MultiDomainEstimator):
    __doc__ = _MultiDomainEstimator.__doc__
    _default_family = LOG

    @property
    def classes_(self) -> np.ndarray:
        """The classes seen in fit, in the order of the probability columns."""
        return self.model_.target.names  # type: ignore[union-attr]

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the class scores, shape (N, C); in binary classification, those of the second class, shape (N,)."""
        scores = self._score_with_warnings(X).scores
        return scores[..., 0] if len(self.classes_) == 2 else scores

    @available_if(lambda self: self._get_family().has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the class probabilities, with one column for each of ``classes_``."""
        scores = self._score_with_warnings(X).scores
        return self.model_.target.predict_proba(scores)  # type: ignore[union-attr]

    def _validate_target(self, y: Any) -> np.ndarray:
        return validate_class_labels(y)


Estimator = MultiDomainRegressor | MultiDomainClassifier


def estimator_for(task: Task, recipe: Recipe, seed: int) -> Estimator:
    """Return the unfitted estimator that runs ``recipe`` when ``fit`` gets the columns of ``task``."""
    return (MultiDomainClassifier if task.classify else MultiDomainRegressor)(
        list(task.factors),
        recipe.method,
        descriptor=recipe.descriptor,
        attributes=task.attributes,
        penalty=recipe.penalty,
        rank=recipe.rank,
        sharing=recipe.sharing,
        curves=task.curves,
        hidden=recipe.hidden,
        plain=recipe.plain,
        loss=task.loss,
        exposure=task.exposure,
        bases=dict(task.bases) or None,
        scaling="common" if task.common_scale else "each",
        components=task.components,
        zero_shot=recipe.zero_shot or "auto",
        rank_grid=recipe.rank_grid,
        folds=task.folds,
        random_state=seed,
    )


def build_fitted_estimator(training: TrainingSet, recipe: Recipe, model: FittedModel | None = None) -> Estimator:
    """Return an estimator with ``recipe`` fitted to ``training``. Pass ``model`` to reuse a completed fit."""
    estimator = estimator_for(training.task, recipe, training.seed)
    estimator._validate_frame(training.task.frame, reset=True)
    return estimator._fit_prepared(training, model)
