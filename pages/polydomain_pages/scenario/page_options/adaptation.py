"""The options of the Adapt page."""

from dataclasses import dataclass

from polydomain.adaptation.methods import ADAPTATION, CLASSIFIERS
from polydomain.errors import InputError, require_choice
from polydomain_datasets.simulators.domain_shift_2d import ToyShift

ZERO_SHOT = "zero-shot"
METHODS = (*ADAPTATION, ZERO_SHOT)
MAX_LABELS_PER_CLASS = 100_000


@dataclass(frozen=True)
class AdaptationOptions:
    """Empty values select the page's default."""

    source: str = ""
    target: str = ""
    target_labels_per_class: int = 3
    source_labels_per_class: int = 100
    """0 means that all source rows are labelled."""
    standardise_per_domain: bool = False
    classifier: str = "linear"
    methods: tuple[str, ...] = ()
    inspected_method: str = "coral"
    """The method whose effect on the features is plotted."""
    geodesic_position: float = 0.0
    """From 0 (the source subspace) to 1 (the target subspace)."""
    toy_method: str = "kmm"
    imbalance: float = 0.0
    covariate: float = 1.5
    rotation: float = 0.0

    def __post_init__(self) -> None:
        require_choice("classifier", self.classifier, CLASSIFIERS)
        for key in self.methods:
            if key not in METHODS:
                raise InputError(f"Unknown method {key!r}. Choose from: {', '.join(METHODS)}.")
        for key in (self.inspected_method, self.toy_method):
            require_choice("method", key, ADAPTATION)
        for label_count in (self.target_labels_per_class, self.source_labels_per_class):
            if not 0 <= label_count <= MAX_LABELS_PER_CLASS:
                raise InputError(
                    f"The labels per class must lie between 0 and {MAX_LABELS_PER_CLASS:,}, not {label_count:,}."
                )
        if not 0 <= self.geodesic_position <= 1:
            raise InputError(f"The position on the geodesic must lie between 0 and 1, not {self.geodesic_position}.")
        self.build_toy_shift(0)  # validates imbalance, covariate and rotation

    def build_toy_shift(self, seed: int) -> ToyShift:
        """Return the 2-D shift simulator for ``imbalance``, ``covariate`` and ``rotation``."""
        return ToyShift(self.imbalance, self.covariate, self.rotation, seed)
