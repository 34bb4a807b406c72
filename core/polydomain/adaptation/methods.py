"""Registry entries of the adaptation methods, and the configuration of one fit."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Any, Literal

from polydomain.errors import InputError, require_choice
from polydomain.methods import METHODS, MethodSpec

TARGET_LABELS = "target labels"
UNLABELLED_TARGET_ROWS = "unlabelled target rows"
FAMILIES = BASELINE, WEIGHTING, PRIOR, REPRESENTATION, SHARING = (
    "Baseline",
    "Weighting",
    "Source as prior",
    "Common representation",
    "Shared and own parts",
)
CLASSIFIERS = ("linear", "1-nn")


@dataclass(frozen=True)
class AdaptationMethodSpec(MethodSpec):
    """The registry entry of one adaptation method."""

    family: str
    default_hyperparameters: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Defaults of its hyperparameters other than ``penalty``. ``None`` means derived from the data."""
    max_rows: int | None = None
    """For methods of superlinear cost, the maximum number of labelled and of unlabelled rows per domain."""
    has_probabilities: bool = True
    """Whether its scores are log probabilities, up to a constant per row."""
    non_linear_classifier: str = ""
    """The display name of its built-in classifier, if that is non-linear even without target data."""


_LINEAR_CLASSIFIER = {"classifier": "linear"}
_UNSUPERVISED = {"with_labels": False}
_SGF_DEFAULTS = {"classifier": "linear", "components": None}

ADAPTATION = {
    method_spec.key: method_spec
    for method_spec in (
        AdaptationMethodSpec(
            "source-only",
            "Source only",
            "Doing nothing: the source's classifier is applied to the target as it is.",
            "Baseline",
            BASELINE,
            _LINEAR_CLASSIFIER,
        ),
        AdaptationMethodSpec(
            "target-only",
            "Target only",
            "A classifier of the few labelled target rows alone.",
            "Baseline",
            BASELINE,
            _LINEAR_CLASSIFIER,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "naive",
            "Naive",
            "One classifier of all labelled rows, blind to their domain.",
            "Baseline",
            BASELINE,
            _LINEAR_CLASSIFIER,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "class-prior",
            "Class prior",
            "Source rows are weighted so that each class is as common as in the target.",
            "Lin, Lee and Wahba, 2002; Saerens et al., 2002",
            WEIGHTING,
            _UNSUPERVISED | {"priors": None, "resample": False},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "density-ratio",
            "Density ratio",
            "Each source row is weighted by how much likelier it is in the target than in the source.",
            "Shimodaira, 2000",
            WEIGHTING,
            _UNSUPERVISED | {"density": "classifier", "bandwidth": 1.0, "strength": 1.0},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "kmm",
            "KMM",
            "Kernel mean matching: source rows are weighted until the two domains' means agree in a kernel's space.",
            "Huang et al., 2007",
            WEIGHTING,
            _UNSUPERVISED | {"bandwidth": 1.0, "strength": 1.0},
            max_rows=3000,
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "map-prior",
            "MAP prior",
            "The source's weights are the centre of the prior for the target's weights.",
            "Chelba and Acero, 2004",
            PRIOR,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "mega",
            "MEGA",
            "Each row follows either its own domain's classifier or a general one, and the model learns which.",
            "Daumé III and Marcu, 2006",
            PRIOR,
            max_rows=20_000,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "adapted-gmm",
            "Adapted GMM",
            "Each class is a mixture of Gaussians from the source, drawn towards the labelled target rows.",
            "Reynolds, Quatieri and Dunn, 2000",
            PRIOR,
            {"components": None, "strength": None},
            max_rows=20_000,
            non_linear_classifier="Gaussian mixtures",
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "asvm",
            "A-SVM",
            "The source's SVM, plus the smallest correction that fits the labelled target rows.",
            "Yang, Yan and Hauptmann, 2007",
            PRIOR,
            has_probabilities=False,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "cdsvm",
            "CDSVM",
            "An SVM of the labelled target rows and those of the source's support vectors that lie near them.",
            "Jiang et al., 2008",
            PRIOR,
            {"bandwidth": 1.0},
            max_rows=5000,
            has_probabilities=False,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "feature-subset",
            "Feature subset",
            "Features that behave differently in the two domains are switched off.",
            "Satpal and Sarawagi, 2007",
            REPRESENTATION,
            _UNSUPERVISED | {"strength": 1.0},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "dtsvm",
            "DTSVM",
            "An SVM whose kernel is learned to separate the classes but not the domains.",
            "Duan et al., 2009",
            REPRESENTATION,
            {"with_labels": True, "bandwidth": 1.0, "strength": 1.0},
            max_rows=1000,
            non_linear_classifier="kernel SVM",
            has_probabilities=False,
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "scl",
            "SCL",
            "Structural correspondence: features that predict the same trusty features are tied together.",
            "Blitzer, McDonald and Pereira, 2006",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | _UNSUPERVISED | {"components": None, "strength": 1.0},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "itml",
            "ITML",
            "One distance is learned under which a class's source rows lie near its target rows.",
            "Saenko et al., 2010",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | {"components": None, "strength": 1.0},
            max_rows=1000,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "arct",
            "ARC-t",
            "A similarity is learned between source rows and target rows, which may have different features.",
            "Kulis, Saenko and Darrell, 2011",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | {"bandwidth": 1.0, "strength": 1.0},
            max_rows=1000,
            has_probabilities=False,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "rdalr",
            "RDALR",
            "The source is turned until a few target rows can rebuild it, outliers apart.",
            "Jhuo et al., 2012",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | {"components": None, "strength": 1.0},
            max_rows=1000,
            requirements=(TARGET_LABELS,),
        ),
        AdaptationMethodSpec(
            "sgf",
            "SGF",
            "Rows are described in subspaces along the way from the source's to the target's.",
            "Gopalan, Li and Chellappa, 2011",
            REPRESENTATION,
            _SGF_DEFAULTS | {"with_labels": True},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "sgf-unsupervised",
            "SGF, unsupervised",
            "The same subspaces along the way, with no target label.",
            "Gopalan, Li and Chellappa, 2011",
            REPRESENTATION,
            _SGF_DEFAULTS | _UNSUPERVISED,
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "coral",
            "CORAL",
            "The source is given the target's mean and covariance.",
            "Sun, Feng and Saenko, 2016",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | _UNSUPERVISED | {"strength": None},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "subspace-alignment",
            "Subspace alignment",
            "The source's principal axes are turned onto the target's.",
            "Fernando et al., 2013",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | _UNSUPERVISED | {"components": None},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "gfk",
            "GFK",
            "Geodesic flow kernel: rows are compared in every subspace between the source's and the target's.",
            "Gong et al., 2012",
            REPRESENTATION,
            _LINEAR_CLASSIFIER | _UNSUPERVISED | {"components": None},
            requirements=(UNLABELLED_TARGET_ROWS,),
        ),
        AdaptationMethodSpec(
            "feda", "FEDA", METHODS["feda"].summary, METHODS["feda"].citation, SHARING, requirements=(TARGET_LABELS,)
        ),
    )
}


@dataclass(frozen=True)
class AdaptationConfig:
    """A method and its hyperparameters; see ``DomainAdaptationClassifier``. ``None`` selects the method's default."""

    method: str = "naive"
    penalty: float | Literal["auto"] = 1.0
    classifier: str | None = None
    with_labels: bool | None = None
    components: int | None = None
    strength: float | None = None
    bandwidth: float | None = None
    density: str | None = None
    priors: tuple[tuple[Hashable, float], ...] | None = None
    resample: bool | None = None
    is_source_only: bool = False
    """Whether a method with a ``non_linear_classifier`` is fitted without target data, as its own baseline."""

    def __post_init__(self) -> None:
        require_choice("method", self.method, ADAPTATION)
        for name, choices in (("classifier", CLASSIFIERS), ("density", ("classifier", "kernel"))):
            if getattr(self, name) is not None:
                require_choice(name, getattr(self, name), choices)
        if self.penalty != "auto" and not (_is_finite_non_negative(self.penalty) and self.penalty):
            raise InputError(f"penalty must be 'auto' or a finite number > 0, got {self.penalty!r}.")
        if self.bandwidth is not None and not (_is_finite_non_negative(self.bandwidth) and self.bandwidth):
            raise InputError(f"bandwidth must be a finite number > 0, got {self.bandwidth!r}.")
        if self.strength is not None and not _is_finite_non_negative(self.strength):
            raise InputError(f"strength must be a finite number >= 0, got {self.strength!r}.")
        if self.components is not None and not (isinstance(self.components, Integral) and self.components >= 1):
            raise InputError(f"components must be an integer >= 1, got {self.components!r}.")
        prior_values = [prior for _, prior in self.priors or ()]
        if self.priors is not None and not (all(map(_is_finite_non_negative, prior_values)) and any(prior_values)):
            raise InputError(f"priors must be finite and >= 0, with at least one > 0, got {prior_values}.")

    @property
    def method_spec(self) -> AdaptationMethodSpec:
        """The registry entry of ``method``."""
        return ADAPTATION[self.method]

    def __getitem__(self, hyperparameter: str) -> Any:
        """Return the configured value or the method's default, or ``None`` if the method lacks ``hyperparameter``."""
        value = getattr(self, hyperparameter)
        defaults = self.method_spec.default_hyperparameters
        return defaults.get(hyperparameter) if value is None or hyperparameter not in defaults else value

    @property
    def baseline(self) -> AdaptationConfig:
        """The configuration that has the same kind of classifier and uses no target data."""
        if self.method_spec.non_linear_classifier:
            return replace(self, is_source_only=True)
        return AdaptationConfig("source-only", self.penalty, self["classifier"] or "linear")

    @property
    def requirements(self) -> tuple[str, ...]:
        """The kinds of target data that the method needs."""
        return () if self.is_source_only else self.method_spec.requirements

    @property
    def target_inputs(self) -> tuple[str, ...]:
        """The kinds of target data that the fit receives. Explicit ``priors`` replace the unlabelled target rows."""
        requirements = self.requirements
        inputs = []
        if TARGET_LABELS in requirements or (self["with_labels"] and not self.is_source_only):
            inputs.append(TARGET_LABELS)
        if UNLABELLED_TARGET_ROWS in requirements and not self["priors"]:
            inputs.append(UNLABELLED_TARGET_ROWS)
        return tuple(inputs)

    @property
    def has_probabilities(self) -> bool:
        """Whether the softmax of the fitted model's scores gives class probabilities."""
        return self.method_spec.has_probabilities and self["classifier"] != "1-nn"


def _is_finite_non_negative(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) < math.inf
