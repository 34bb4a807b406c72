"""The options of the Two views page."""

from dataclasses import dataclass
from typing import Any

from polydomain.errors import InputError, require_choice
from polydomain.multiview.methods import MULTIVIEW, TwoViewConfig
from polydomain_datasets.two_views import VIEW_SETS

COLUMN_GROUPS_KEY = "columns"
"""The ``dataset_key`` that selects two groups of columns of the scenario's data, instead of one of ``VIEW_SETS``."""
HYPERPARAMETER_VALUES = {
    "dimensions": ("auto", "1", "2", "3", "4", "6", "9", "13", "20", "30", "45", "64"),
    "shrinkage": ("auto", "0", "0.001", "0.01", "0.1", "0.3", "0.6", "0.9", "0.99", "1"),
    "coupling": ("auto", "0", "0.01", "0.1", "1", "10", "100"),
    "penalty": ("auto", "0.0001", "0.001", "0.01", "0.1", "1", "10"),
}
LIMITS: dict[str, Any] = {
    "train_fraction": (0.05, 0.9),
    "repeats": (2, 20),
    "example_set_index": (0, 10**6),
    "query_view_index": (0, 1),
}
"""The inclusive range of each numeric field of ``TwoViewOptions``."""


@dataclass(frozen=True)
class TwoViewOptions:
    """Empty values, and names that the data lacks, select the page's default."""

    dataset_key: str = "multiple-features"
    first_view: str = ""
    second_view: str = ""
    first_columns: tuple[str, ...] = ()
    second_columns: tuple[str, ...] = ()
    train_fraction: float = 0.5
    """Applies to ``VIEW_SETS``. Column groups use ``Scenario.train_fraction``."""
    method: str = "cca"
    dimensions: str = "auto"
    shrinkage: str = "auto"
    coupling: str = "auto"
    penalty: str = "auto"
    query_view_index: int = 0
    """The view that supplies the retrieval queries and the inputs of the confusion matrix."""
    example_set_index: int = 0
    """Selects the retrieval examples that are shown."""
    score: str = "map"
    repeats: int = 5

    def __post_init__(self) -> None:
        require_choice("two-view dataset", self.dataset_key, [*VIEW_SETS, COLUMN_GROUPS_KEY])
        require_choice("method", self.method, MULTIVIEW)
        require_choice("score", self.score, ("map", "accuracy"))
        for hyperparameter, values in HYPERPARAMETER_VALUES.items():
            require_choice(hyperparameter, getattr(self, hyperparameter), values)
        for name, (low, high) in LIMITS.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must lie between {low} and {high}, not {getattr(self, name)}.")

    def build_config(self, has_labels: bool) -> TwoViewConfig:
        """Return the selected method and its hyperparameters, or CCA if it needs labels and there are none."""
        method_spec = MULTIVIEW[self.method if has_labels or not MULTIVIEW[self.method].is_supervised else "cca"]
        hyperparameters: dict[str, Any] = {
            hyperparameter: (int if hyperparameter == "dimensions" else float)(text)
            for hyperparameter in method_spec.hyperparameter_names
            if (text := getattr(self, hyperparameter)) != "auto"
        }
        return TwoViewConfig(method_spec.key, **hyperparameters)
