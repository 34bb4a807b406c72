"""Registry entries of the two-view methods, and the configuration of one fit."""

from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import Literal

from polydomain.errors import InputError, require_choice
from polydomain.methods import MethodSpec

Auto = Literal["auto"]
DEFAULT_LANDMARKS = 500
_NEEDS_PAIRS = ("pairs",)
_NEEDS_PAIRS_AND_LABELS = ("pairs", "labels")
_GMA_CITATION = "Sharma, Kumar, Daumé III and Jacobs, 2012"


@dataclass(frozen=True)
class TwoViewMethodSpec(MethodSpec):
    """The registry entry of one two-view method."""

    hyperparameter_names: tuple[str, ...] = ("shrinkage", "dimensions")
    """The method's hyperparameters, in the order in which they are tuned."""
    max_rows: int = 50_000
    """Larger training sets are subsampled to this many rows."""
    uses_kernel: bool = False
    """Whether the method operates on Gaussian kernel features."""
    is_classifier: bool = False
    """Whether the axes of the embedding are a classifier's scores."""

    @property
    def is_supervised(self) -> bool:
        """Whether fitting requires class labels."""
        return "labels" in self.requirements


MULTIVIEW = {
    method_spec.key: method_spec
    for method_spec in (
        TwoViewMethodSpec(
            "pca",
            "PCA",
            "Each view keeps the directions in which it varies most, blind to the other view.",
            "Baseline",
            ("dimensions",),
            requirements=_NEEDS_PAIRS,
        ),
        TwoViewMethodSpec(
            "lda",
            "LDA",
            "Each view keeps the directions that separate the classes best, blind to the other view.",
            "Baseline",
            requirements=_NEEDS_PAIRS_AND_LABELS,
        ),
        TwoViewMethodSpec(
            "cca",
            "CCA",
            "Finds the directions in which the two views of a row correlate most.",
            "Hotelling, 1936",
            requirements=_NEEDS_PAIRS,
        ),
        TwoViewMethodSpec(
            "kcca",
            "KCCA",
            "CCA with a Gaussian kernel, so that it also finds curved relations between the views.",
            "Hardoon, Szedmak and Shawe-Taylor, 2004",
            max_rows=5_000,
            uses_kernel=True,
            requirements=_NEEDS_PAIRS,
        ),
        TwoViewMethodSpec(
            "lda-cca",
            "LDA + CCA",
            "LDA in each view, then CCA to line the two results up.",
            _GMA_CITATION,
            requirements=_NEEDS_PAIRS_AND_LABELS,
        ),
        TwoViewMethodSpec(
            "scm",
            "SCM",
            "Semantic correlation matching: CCA, then each view's class probabilities are its place in the space.",
            "Rasiwasia et al., 2010",
            ("shrinkage", "dimensions", "penalty"),
            max_rows=10_000,
            is_classifier=True,
            requirements=_NEEDS_PAIRS_AND_LABELS,
        ),
        TwoViewMethodSpec(
            "svm-2k",
            "SVM-2K",
            "A support vector machine in each view, trained together so that their scores agree.",
            "Farquhar et al., 2005",
            ("penalty", "coupling"),
            max_rows=10_000,
            is_classifier=True,
            requirements=_NEEDS_PAIRS_AND_LABELS,
        ),
        TwoViewMethodSpec(
            "gmlda",
            "GMLDA",
            "Separates the classes in each view while pulling the two views' class means together.",
            _GMA_CITATION,
            ("coupling", "shrinkage", "dimensions"),
            requirements=_NEEDS_PAIRS_AND_LABELS,
        ),
        TwoViewMethodSpec(
            "gmmfa",
            "GMMFA",
            "Pushes near neighbours of different classes apart while pulling the two views of each row together.",
            _GMA_CITATION,
            ("coupling", "shrinkage", "dimensions"),
            max_rows=3_000,
            requirements=_NEEDS_PAIRS_AND_LABELS,
        ),
    )
}


@dataclass(frozen=True)
class TwoViewConfig:
    """A method and its hyperparameters. ``"auto"`` values are tuned; those that the method lacks are ignored."""

    method: str = "cca"
    dimensions: int | Auto = "auto"
    shrinkage: float | Auto = "auto"
    coupling: float | Auto = "auto"
    penalty: float | Auto = "auto"
    landmarks: int = DEFAULT_LANDMARKS

    def __post_init__(self) -> None:
        require_choice("method", self.method, MULTIVIEW)
        for name, expected_type, minimum, maximum, requirement in (
            ("dimensions", Integral, 1, inf, "an integer >= 1"),
            ("shrinkage", Real, 0, 1, "a number in [0, 1]"),
            ("coupling", Real, 0, 1e6, "a number in [0, 1e6]"),
            ("penalty", Real, 1e-9, 1e6, "a number in [1e-9, 1e6]"),
        ):
            value = getattr(self, name)
            if value != "auto" and not (isinstance(value, expected_type) and minimum <= float(value) <= maximum):
                raise InputError(f"{name} must be 'auto' or {requirement}, got {value!r}.")
        max_landmarks = MULTIVIEW["kcca"].max_rows
        if not (isinstance(self.landmarks, Integral) and 2 <= self.landmarks <= max_landmarks):
            raise InputError(f"landmarks must be an integer in [2, {max_landmarks}], got {self.landmarks!r}.")

    @property
    def method_spec(self) -> TwoViewMethodSpec:
        """The registry entry of ``method``."""
        return MULTIVIEW[self.method]
