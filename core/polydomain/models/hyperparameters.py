"""The hyperparameter values of a tensor model."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Hyperparameters:
    """One candidate's hyperparameter values. ``score`` is its validation loss, or NaN if it was not validated."""

    penalty: float
    ranks: tuple[int, ...] = ()
    sharing: float | None = None
    score: float = field(default=math.nan, compare=False)
    intercept_penalty: float = field(default=math.nan, compare=False)
    """The ridge on the intercepts in the final fit. NaN if scales are learned, or after loading a model file."""
    scales: dict[str, float] = field(default_factory=dict, hash=False)
    """The learned multiplier of each group of Z's rows for the coefficients. Empty unless scales are learned."""
    intercept_scales: dict[str, float] = field(default_factory=dict, hash=False)
    """The same for the intercepts. At scale 1, their ridge is ``TrainingSet.row_precision``."""
    grid_point: tuple[int, ...] = field(default=(), compare=False)
    """The point of ``Recipe.rank_grid`` that gave ``ranks``, before clipping."""
    steps: int = 0
    """With hidden layers, the Adam step of the selected checkpoint."""
